package push_test

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/command/dev"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/notify/destination"
	"github.com/errand-relay/errand/shared/notify/push"
	"github.com/errand-relay/errand/shared/provider"
	"github.com/errand-relay/errand/shared/provider/webpush/fakepush"
	"github.com/errand-relay/errand/shared/relay"
	"github.com/errand-relay/errand/shared/settings"
	"github.com/errand-relay/errand/shared/store"
)

// pushTeam is a team whose relay reaches a fake push service.
type pushTeam struct {
	*relaytest.Team
	service *fakepush.Service
}

func withServices(change func(*relay.Relay)) relaytest.Option {
	return func(c *dev.Config) { c.Services = change }
}

// inSimulatedTime runs a test whose relay calls the push service directly. synctest.Wait lets every message arrive.
func inSimulatedTime(t *testing.T, test func(*testing.T, pushTeam), options ...relaytest.Option) {
	synctest.Test(t, func(t *testing.T) {
		service := &fakepush.Service{}
		direct := withServices(func(r *relay.Relay) {
			r.SendPush = func(_ string, req *http.Request) (*http.Response, error) {
				response := httptest.NewRecorder()
				service.ServeHTTP(response, req)
				return response.Result(), nil
			}
		})
		test(t, pushTeam{relaytest.NewTeam(t, append(options, relaytest.InMemory, direct)...), service})
	})
}

// signIn returns a new session of the owner.
func (team pushTeam) signIn() account.Token {
	return check.Must(account.ParseToken(check.Must(team.NewSession(team.T.Context(), team.Owner.ID)), api.ViaWeb))
}

func (team pushTeam) destinations() api.Destinations {
	return check.Must(team.Services().Destinations.List(team.T.Context(), team.signIn()))
}

// subscribe adds a browser with the given session, and returns its endpoint.
func (team pushTeam) subscribe(session account.Token, label string) string {
	subscription := team.service.Subscribe(team.destinations().Items[0].PushKey)
	check.Must(team.Services().Destinations.Subscribe(team.T.Context(), session, subscription, label))
	return subscription.Endpoint
}

// shown returns the notifications that a browser got and that have a phrase.
func (team pushTeam) shown(endpoint, phrase string) (all []push.Notification) {
	for _, m := range team.service.Received.All() {
		var n push.Notification
		check.NoError(team.T, json.Unmarshal([]byte(m.Payload), &n))
		if m.Endpoint == endpoint && strings.Contains(n.Title+n.Body, phrase) {
			all = append(all, n)
		}
	}
	return all
}

// ask makes a request, and waits until its notifications have been sent.
func (team pushTeam) ask(text string) api.Request {
	synctest.Wait()
	asked := team.Asker.Ask("owner", text, api.Action)
	synctest.Wait()
	return asked
}

func TestEachBrowserShowsTheRequestOnceAndLinksToItsPage(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T, team pushTeam) {
		phone, laptop := team.subscribe(team.signIn(), "Phone"), team.subscribe(team.signIn(), "Laptop")
		asked := team.ask("Tidy\u202e up " + strings.Repeat("<", 60_000))
		time.Sleep(time.Minute)
		for _, browser := range []string{phone, laptop} {
			got := team.shown(browser, "Tidy")
			if len(got) != 1 || got[0].URL != asked.URL || !strings.HasPrefix(got[0].Body, "From: @asker\nTidy") ||
				strings.Contains(got[0].Body, "\u202e") {
				t.Errorf("%s shows %+v", browser, got)
			}
		}
		if d := team.destinations().Items[0]; d.State != api.DestinationOn || d.Address != "Phone, Laptop" {
			t.Errorf("the owner sees %+v", d)
		}
		for _, row := range team.Rows() {
			if strings.HasPrefix(row.Sort, "capability#") {
				t.Error("a notification was given a capability")
			}
		}
	})
}

func TestASubscriptionThatIsGoneIsDroppedAndShown(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T, team pushTeam) {
		phone, laptop := team.subscribe(team.signIn(), "Phone"), team.subscribe(team.signIn(), "Laptop")
		synctest.Wait()
		team.service.Cancel(phone)
		team.ask("First")
		seen := team.destinations()
		if d := seen.Items[0]; d.State != api.DestinationOn || d.Address != "Laptop" || len(seen.Failures) != 1 ||
			seen.Failures[0].Cause != "subscription_gone" || len(team.shown(laptop, "First")) != 1 {
			t.Errorf("with one browser gone, the owner sees %+v", seen)
		}
		team.service.Cancel(laptop)
		second := team.ask("Second")
		if d := team.destinations().Items[0]; d.State != api.DestinationStopped || d.Address != "" {
			t.Errorf("with both gone, the owner sees %+v", d)
		}
		if status := team.Asker.See(second.ID).Status; !strings.Contains(status, "no working destination") {
			t.Errorf("the asker sees %q", status)
		}
		check.Refused(t, api.CodeConflict,
			check.ErrorOf(team.Services().Destinations.Enable(t.Context(), team.signIn(), api.ViaPush)), "browser")
		again := team.subscribe(team.signIn(), "Phone")
		team.ask("Third")
		if len(team.shown(again, "Third")) != 1 {
			t.Error("a new subscription got nothing")
		}
	})
}

func TestOnlyABrowserThatIsSignedInIsToldWhatARequestSays(t *testing.T) {
	oneHour := relaytest.Settings(func(w *settings.Workspace) { w.Limits.Session = time.Hour })
	inSimulatedTime(t, func(t *testing.T, team pushTeam) {
		stolen := team.signIn()
		revoked, lapsed := team.subscribe(stolen, "Stolen"), team.subscribe(team.signIn(), "Phone")
		synctest.Wait()
		sessions := check.Must(team.Services().Accounts.Credentials(t.Context(), stolen, api.ViaWeb)).Items
		own := sessions[slices.IndexFunc(sessions, func(c api.Credential) bool { return c.Current })]
		check.Must(team.Services().Accounts.Revoke(t.Context(), team.signIn(), account.CredentialID(own.ID)))
		team.ask("First")
		if len(team.shown(revoked, "First")) > 0 || team.destinations().Items[0].Address != "Phone" {
			t.Errorf("a browser that was signed out shows %+v", team.shown(revoked, ""))
		}
		time.Sleep(90 * time.Minute)
		before := len(team.shown(lapsed, "Sign in to see it"))
		team.ask("Second")
		if len(team.shown(lapsed, "Second")) > 0 || len(team.shown(lapsed, "Sign in to see it")) != before+1 {
			t.Errorf("a browser whose session ran out shows %+v", team.shown(lapsed, ""))
		}
		resume := team.Services().Destinations.Resume
		check.Refused(t, api.CodeNotFound, check.ErrorOf(resume(t.Context(), team.signIn(), revoked)))
		check.Must(resume(t.Context(), team.signIn(), lapsed))
		team.ask("Third")
		if len(team.shown(lapsed, "Third")) != 1 {
			t.Errorf("after a new sign-in, the browser shows %+v", team.shown(lapsed, ""))
		}
	}, oneHour)
}

func TestTheOldestBrowserMakesRoomAndAnAdministratorCanForbidThemAll(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T, team pushTeam) {
		var browsers []string
		for range destination.MaxBrowsers + 1 {
			browsers = append(browsers, team.subscribe(team.signIn(), "Browser"))
		}
		team.ask("First")
		if len(team.shown(browsers[0], "First")) != 0 || len(team.shown(browsers[1], "First")) != 1 {
			t.Errorf("the service got %+v", team.service.Received.All())
		}
		team.Commit(func(tx *store.Tx) { tx.EditSettings().Controls.ForbidPush = true })
		team.ask("Second")
		if len(team.shown(browsers[1], "Second")) != 0 {
			t.Error("a forbidden destination was notified")
		}
	})
}

func TestBadAndExcessSubscriptionsAreRefused(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T, team pushTeam) {
		post := func(s api.PushSubscription) error {
			call := client.Call{Method: http.MethodPost, Path: "/v1/destinations/push", Body: s}
			return team.Owner.Browser.Do(t.Context(), call, nil)
		}
		good := team.service.Subscribe(team.destinations().Items[0].PushKey)
		check.Refused(t, api.CodeInvalid, post(api.PushSubscription{Endpoint: good.Endpoint}), "keys")
		check.Refused(t, api.CodeInvalid, post(api.PushSubscription{Endpoint: "http://a.test", Keys: good.Keys}), "HTTPS")
		for range 20 {
			check.NoError(t, post(good))
		}
		check.Refused(t, api.CodeRateLimited, post(good), "20 times an hour")
		team.ask("First")
		time.Sleep(time.Minute) // Its send may conflict with the twenty confirmations, and be retried.
		if got := team.shown(good.Endpoint, "First"); len(got) != 1 {
			t.Errorf("a browser that subscribed again and again shows %+v", got)
		}
	})
}

func TestAnEndpointIsCalledOnlyAtAPublicAddress(t *testing.T) {
	service := &fakepush.Service{}
	server := httptest.NewTLSServer(service)
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	var resolvesTo atomic.Value
	var dials atomic.Int32
	guarded := provider.PublicClient{
		Roots: roots,
		Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(resolvesTo.Load().(string))}, nil
		},
		Dial: func(ctx context.Context, network, _ string) (net.Conn, error) { // It always dials the fake.
			dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}
	team := pushTeam{relaytest.NewTeam(t, withServices(func(r *relay.Relay) { r.PublicClient = guarded })), service}

	resolvesTo.Store("10.0.0.1")
	browser := team.subscribe(team.signIn(), "Phone")
	check.Eventually(t, "the refusal is shown", func() bool {
		return slices.ContainsFunc(team.destinations().Failures, func(f api.FailedDelivery) bool {
			return f.Cause == "address_refused"
		})
	})
	if dials.Load() != 0 {
		t.Error("a private address was dialled")
	}
	resolvesTo.Store("93.184.216.34")
	team.Ask("Tidy up", api.Action)
	check.Eventually(t, "the request is shown", func() bool { return len(team.shown(browser, "Tidy up")) == 1 })
}

func TestANotificationMarksABot(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T, team pushTeam) {
		phone := team.subscribe(team.signIn(), "Phone")
		team.AddBot("ci").Ask("owner", "Tidy up", api.ReadOnly)
		time.Sleep(time.Minute)
		if got := team.shown(phone, "Tidy"); len(got) != 1 || !strings.Contains(got[0].Title, "ci (bot) asks") {
			t.Errorf("the phone shows %+v", got)
		}
	})
}

func TestAnOfferThatSomeoneElseTakesIsReplacedSilentlyAndOnce(t *testing.T) {
	inSimulatedTime(t, func(t *testing.T, team pushTeam) {
		phone, peer := team.subscribe(team.signIn(), "Phone"), team.Add("peer")
		for _, p := range []*relaytest.Person{team.Owner, peer} {
			spec := api.AgentSpec{Profile: relaytest.Profile, Repository: "acme/api"}
			check.Must(p.Client.PutAgent(t.Context(), relaytest.AgentName, spec))
		}
		// shownAfter makes an offer, calls act, and returns the owner's notifications of that offer.
		shownAfter := func(act func(api.RequestID)) []push.Notification {
			offered := team.Asker.Ask("repo:api", "Tidy up", api.Action)
			synctest.Wait()
			act(offered.ID)
			time.Sleep(time.Minute)
			return slices.DeleteFunc(team.shown(phone, ""), func(n push.Notification) bool { return n.URL != offered.URL })
		}
		got := shownAfter(func(id api.RequestID) {
			peer.Decide(id, api.Approve)
			peer.Launch(id).Finish("The secret.")
			synctest.Wait()
			check.NoError(t, team.Asker.Client.Delete(t.Context(), id))
		})
		if len(got) != 2 || got[0].Silent || !got[1].Silent ||
			got[1].Body != "peer took this request first. Nothing runs on your computer." {
			t.Errorf("an owner who lost is shown %+v", got)
		}
		if got := shownAfter(func(id api.RequestID) { team.Owner.Decide(id, api.Approve) }); len(got) != 1 {
			t.Errorf("the owner who took it is shown %+v", got)
		}
		got = shownAfter(func(id api.RequestID) {
			team.Owner.Decide(id, api.Decline)
			peer.Decide(id, api.Approve)
		})
		if len(got) != 1 {
			t.Errorf("an owner who declined is shown %+v", got)
		}
	})
}
