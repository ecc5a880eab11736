package socket_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/settings"
	"github.com/errand-relay/errand/shared/store"
)

// lossyPush is a push port that loses every wake-up about a request.
type lossyPush struct{ cloud.Push }

func (p lossyPush) Send(ctx context.Context, socket cloud.SocketID, message []byte) error {
	if strings.Contains(string(message), `"request"`) {
		return nil
	}
	return p.Push.Send(ctx, socket, message)
}

func TestIdleWorkersPingsFindWhatItMissedAndKeepItOnline(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := relaytest.Start(t, relaytest.InMemory, relaytest.Wrap(func(_ string, p cloud.Ports) cloud.Ports {
			p.Push = lossyPush{p.Push}
			return p
		}))
		asker, owner := r.Add("asker"), r.Add("owner")
		owner.Publish("helper", relaytest.Profile)
		var claims atomic.Int32
		var watching sync.WaitGroup
		t.Cleanup(watching.Wait)
		watching.Go(func() {
			_ = owner.Client.Watch(t.Context(), api.TopicWork, func(wake client.Wake) error {
				if !wake.Redundant {
					claims.Add(1)
				}
				return nil
			})
		})
		during := func(d time.Duration, what string, want int32) {
			t.Helper()
			time.Sleep(d)
			if got := claims.Swap(0); got != want {
				t.Errorf("%s, the worker was told to claim %d times, want %d", what, got, want)
			}
		}
		during(time.Hour, "once it was ready", 1)
		if people, err := client.Collect(asker.Client.People(t.Context(), "owner"), 0); err != nil ||
			!people[0].Agents[0].Online {
			t.Errorf("after an hour with no call: %+v, %v", people, err)
		}

		request := asker.Ask("owner", "Hello", api.ReadOnly)
		owner.Decide(request.ID, api.Approve)
		during(10*time.Minute, "after an approval whose wake-ups were lost", 1)
		if _, err := asker.Client.Cancel(t.Context(), request.ID); err != nil {
			t.Fatal(err)
		}
		during(21*time.Minute, "with nothing waiting", 0)

		r.Configure(func(w *settings.Workspace) { w.Release = "v9.0.0" })
		during(10*time.Minute, "after an upgrade", 1)
	})
}

func TestPingThatReadsStaleRowsWakesNoRevokedWorker(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var replica relaytest.Replica
		team := relaytest.NewTeam(t, relaytest.InMemory, replica.Attach)
		team.Owner.Decide(team.Ask("Hello", api.ReadOnly), api.Approve)
		var claims atomic.Int32
		var watching sync.WaitGroup
		t.Cleanup(watching.Wait)
		watching.Go(func() {
			_ = team.Owner.Client.Watch(t.Context(), api.TopicWork, func(wake client.Wake) error {
				if wake.Listening && !wake.Redundant {
					claims.Add(1)
				}
				return nil
			})
		})
		time.Sleep(9*time.Minute + time.Second)
		if n := claims.Swap(0); n != 2 {
			t.Fatalf("the worker was told to claim %d times, want once when it was ready and once at its ping", n)
		}
		// The credential is deleted behind the relay's back, because a revocation would also close the socket.
		time.Sleep(5 * time.Minute)
		replica.Freeze(team.Relay)
		for _, row := range team.Rows() {
			if strings.Contains(row.Partition, string(team.Owner.ID)) && strings.HasPrefix(row.Sort, "credential#") {
				team.Commit(func(tx *store.Tx) { store.DeleteRow(tx, row.Key) })
			}
		}
		time.Sleep(5 * time.Minute)
		if n := claims.Load(); n != 0 {
			t.Errorf("the revoked worker was told to claim %d times", n)
		}
	})
}
