package admin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errand-relay/errand/cli/command/admin"
	"github.com/errand-relay/errand/cli/command/dev"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/provider/agentphone/fakeagentphone"
	"github.com/errand-relay/errand/shared/provider/oidc/fakeoidc"
	"github.com/errand-relay/errand/shared/provider/slack/fakeslack"
	"github.com/errand-relay/errand/shared/settings"
	"github.com/errand-relay/errand/shared/store"
)

type stepResult struct{ Step, Verdict, Detail string }

// examine runs setup or doctor with no terminal, and returns its exit code and findings.
func examine(t *testing.T, r *relaytest.Relay, args ...string) (int, map[string]stepResult) {
	code, stdout, _ := operator{t: t, dir: r.Dir}.try(append(args, "--json")...)
	findings := map[string]stepResult{}
	for _, f := range lines[stepResult](t, stdout) {
		findings[f.Step] = f
	}
	return code, findings
}

// tokenEndpoint fakes an OAuth token endpoint. It checks the client before the code, and returns RFC 6749's errors.
func tokenEndpoint(t *testing.T, secret string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, code := http.StatusBadRequest, "invalid_grant"
		if r.FormValue("client_secret") != secret {
			status, code = http.StatusUnauthorized, "invalid_client"
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":%q}`, code)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestSetupStoresEachProviderThatAcceptsItsCredentialsAndNoOther(t *testing.T) {
	r, slack, phone := relaytest.Start(t), fakeslack.New(), fakeagentphone.New()
	defer slack.Close()
	defer phone.Close()
	right := map[string]string{
		"GOOGLE_TOKEN_URL": tokenEndpoint(t, "right"), "GOOGLE_CLIENT_ID": "id", "GOOGLE_CLIENT_SECRET": " right\r\n",
		"SLACK_URL": slack.Config.URL, "SLACK_CLIENT_ID": slack.Config.ClientID,
		"SLACK_CLIENT_SECRET": slack.Config.ClientSecret, "SLACK_SIGNING_SECRET": "s",
		"AGENTPHONE_URL": phone.Config.URL, "AGENTPHONE_API_KEY": phone.Config.APIKey, "AGENTPHONE_WEBHOOK_SECRET": "whsec_1",
		"SIGNIN_FIRST_ADMIN": "Ops@Example.com",
	}
	setUp := func(changes map[string]string) (int, string, *settings.Workspace) {
		for _, values := range []map[string]string{right, changes} {
			for name, value := range values {
				t.Setenv("ERRAND_"+name, value)
			}
		}
		code, findings := examine(t, r, "setup")
		w, err := store.View(t.Context(), r.Relay.Store, func(tx *store.Tx) (*settings.Workspace, error) {
			return tx.StoredSettings(), nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return code, fmt.Sprint(findings), w
	}

	code, said, w := setUp(map[string]string{"GOOGLE_CLIENT_SECRET": "wrong", "SLACK_SIGNING_SECRET": ""})
	if code != 1 || !strings.Contains(said, "google.client_secret is refused") ||
		!strings.Contains(said, "slack.signing_secret") {
		t.Errorf("setup exited with %d: %s", code, said)
	}
	if w.Google.ClientID+w.Slack.ClientID != "" || w.AgentPhone.Number != phone.Config.Number ||
		w.AgentPhone.AgentID != phone.Config.AgentID {
		t.Errorf("stored %+v", w)
	}
	code, said, w = setUp(nil)
	if code != 0 || !w.Has(settings.ProviderGoogle) || !w.Has(settings.ProviderSlack) ||
		w.FirstAdmin != "ops@example.com" {
		t.Errorf("with the right values, setup exited with %d: %s", code, said)
	}
	code, said, w = setUp(map[string]string{"SLACK_CLIENT_SECRET": "wrong", "AGENTPHONE_API_KEY": "wrong"})
	if code != 1 || w.Slack.ClientSecret.Reveal() != slack.Config.ClientSecret ||
		w.AgentPhone.APIKey.Reveal() != phone.Config.APIKey {
		t.Errorf("refused credentials replaced working ones, and setup exited with %d: %s", code, said)
	}
}

func TestSetupSaysWhyItAskedNothingAndSuggestsACommandForTheSameRelay(t *testing.T) {
	r := relaytest.Start(t)
	_, _, said := operator{t: t, dir: r.Dir}.try("setup", "slack")
	if !strings.Contains(said, "With no terminal") || !strings.Contains(said, "errand admin --data "+r.Dir+" doctor") {
		t.Errorf("setup said %q", said)
	}
}

func TestDoctorRunsARequestUnderTheWorkspacesRulesAndLeavesNobodyBehind(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t, relaytest.Settings(func(w *settings.Workspace) { w.Controls.RequireReview = true }))
	o := operator{t: t, dir: r.Dir}
	invitation := o.run("invite")
	code, findings := examine(t, r, "doctor")
	if code != 0 || findings["Close the socket by a queued job"].Verdict != "ok" {
		t.Errorf("doctor exited with %d: %v", code, findings)
	}
	if members := o.run("members", "--json"); members != "" {
		t.Errorf("the members are %s", members)
	}
	if o.run("invite") != invitation {
		t.Error("the invitation link was replaced")
	}
	if err := (&admin.Relay{Relay: r.Relay}).Data().CheckEmpty(t.Context()); err != nil {
		t.Errorf("a backup could not be restored here: %v", err)
	}
}

func TestDoctorLoadsAPagePingsASocketAndMeetsANewAccountsLimit(t *testing.T) {
	t.Parallel()
	var asks atomic.Int64
	// Three asks of the burst are turned away, as by Lambda. Meeting a real limit would depend on speed.
	busy := func(c *dev.Config) {
		c.Front = func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/v1/requests" && slices.Contains([]int64{2, 3, 4}, asks.Add(1)) {
					w.WriteHeader(http.StatusServiceUnavailable)
					return
				}
				next.ServeHTTP(w, r)
			})
		}
	}
	code, findings := examine(t, relaytest.Start(t, busy), "doctor")
	for step, want := range map[string]string{
		"Load a page and its files": " calls",
		"Ping a socket":             "ping frames are answered",
		"Ask many times at once":    "all 20 succeeded, but 3 calls were turned away",
	} {
		if code != 0 || !strings.Contains(findings[step].Detail, want) {
			t.Errorf("doctor exited with %d, and %q gave %v, want %q", code, step, findings[step], want)
		}
	}
}

func TestDoctorNamesTheStepThatFailsAndStillCleansUp(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t, relaytest.Settings(func(w *settings.Workspace) { w.Release = "v1" }),
		relaytest.Wrap(func(_ string, ports cloud.Ports) cloud.Ports {
			ports.Releases = ports.Blob // which holds no archive
			return ports
		}))
	code, findings := examine(t, r, "doctor")
	if code != 1 || findings["List the CLI's archives"].Verdict != "problem" ||
		findings["Delete the account"].Verdict != "ok" {
		t.Errorf("doctor exited with %d: %v", code, findings)
	}
}

func TestSetupStoresACompanysSignInOnlyIfItsIssuerAnswers(t *testing.T) {
	r, provider := relaytest.Start(t), check.Must(fakeoidc.New())
	defer provider.Close()
	c := provider.Config("")
	t.Setenv("ERRAND_OIDC_CLIENT_ID", c.ClientID)
	for _, tc := range []struct{ guide, issuer, secret, says, stored string }{
		{"okta", "http://login.example.com", c.ClientSecret, "oidc.issuer must be an https:// URL", ""},
		{"okta", c.Issuer + "/wrong", c.ClientSecret, "check oidc.issuer", ""},
		{"entra", c.Issuer, "wrong", "oidc.client_secret is refused", ""},
		{"oidc", c.Issuer + "/", c.ClientSecret, "no objection", c.Issuer},
	} {
		t.Setenv("ERRAND_OIDC_ISSUER", tc.issuer)
		t.Setenv("ERRAND_OIDC_CLIENT_SECRET", tc.secret)
		_, findings := examine(t, r, "setup", tc.guide)
		stored := strings.TrimSpace(operator{t: t, dir: r.Dir}.run("config", "get", "oidc.issuer"))
		if !strings.Contains(fmt.Sprint(findings), tc.says) || stored != tc.stored {
			t.Errorf("%s stored %q, and said %v", tc.issuer, stored, findings)
		}
	}
	if code, findings := examine(t, r, "doctor"); code != 0 {
		t.Errorf("doctor exited with %d: %v", code, findings)
	}
}

func TestTheOperatorIsWarnedWhenAllowedDomainsLeaveNoWayToSignIn(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t)
	o := operator{t: t, dir: r.Dir}
	if _, findings := examine(t, r, "doctor"); findings["who may join"].Detail != "people who have an invitation" {
		t.Errorf("at first, doctor found %+v", findings["who may join"])
	}
	const warning = "nobody can sign in"
	if _, _, said := o.try("config", "set", "signin.allowed_domains", "example.com"); !strings.Contains(said, warning) {
		t.Errorf("config set said %q", said)
	}
	_, findings := examine(t, r, "doctor")
	if got := findings["who may join"]; got.Verdict != "warning" || !strings.Contains(got.Detail, warning) {
		t.Errorf("doctor found %+v", got)
	}
	o.run("config", "set", "google.client_id", "id")
	if _, _, said := o.try("config", "set", "google.client_secret", "secret"); strings.Contains(said, warning) {
		t.Errorf("with Google set up, config set said %q", said)
	}
}

func TestTheOperatorPrintsOneUseLinks(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t)
	o, member := operator{t: t, dir: r.Dir}, r.Add("member")
	describe := func(args ...string) api.SignInOptions {
		token, _ := strings.CutPrefix(strings.TrimSpace(o.run(args...)), r.URL+"/signin?invite=")
		return check.Must(r.Services().SignIn.Options(t.Context(), token))
	}
	first, recovery := describe("invite", "--first-admin"), describe("recover", "@member")
	if !first.FirstAdmin || recovery.Recovers != member.Person {
		t.Errorf("the links are for %+v and %+v", first, recovery)
	}
	if _, _, said := o.try("recover", "nobody"); !strings.Contains(said, "list of members") ||
		strings.Contains(said, "errand people") {
		t.Errorf("the operator, who needs no account, is told: %s", said)
	}
	o.run("appoint", "member")
	o.fails("there is an administrator already: use errand admin --data ", "invite", "--first-admin")
}
