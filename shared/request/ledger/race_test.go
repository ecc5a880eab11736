package ledger_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/relay"
	"github.com/errand-relay/errand/shared/request/ledger"
	"github.com/errand-relay/errand/shared/store"
)

// interruptedTable is a table that lets something happen just after its first read of one row.
type interruptedTable struct {
	cloud.Table
	row       cloud.Key
	meanwhile func()
}

func (s *interruptedTable) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	rows, err := s.Table.GetMany(ctx, keys, c)
	if meanwhile := s.meanwhile; meanwhile != nil && slices.Contains(keys, s.row) {
		s.meanwhile = nil
		meanwhile()
	}
	return rows, err
}

func TestSlowReadDoesNotCallALaunchedRequestCancelled(t *testing.T) {
	t.Parallel()
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		id := team.Approved(api.Action)
		ports := team.Ports
		ports.Table = &interruptedTable{ports.Table, ledger.Rows(id)[0], func() {
			team.Launch()
			check.Must(team.Accounts.Block(t.Context(), team.Owner.Browser, "asker", true))
		}}
		seen := check.Must(relay.New(ports, team.Site).Requests.Get(t.Context(), team.Asker.Device, id))
		if seen.State != api.Stopping {
			t.Errorf("the asker is told %s while the agent runs, want stopping", seen.State)
		}
	})
}

// laggingTable is a table in which one row of a commit is not visible yet, until an isolated read has met that commit.
type laggingTable struct {
	cloud.Table
	old *cloud.Row
}

func (s *laggingTable) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	rows, err := s.Table.GetMany(ctx, keys, c)
	for i := range rows {
		if s.old != nil && rows[i].Key == s.old.Key {
			rows[i] = *s.old
		}
	}
	return rows, err
}

func (s *laggingTable) GetIsolated(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	if s.old != nil && key == s.old.Key {
		s.old = nil
		return cloud.Row{}, cloud.ErrConflict
	}
	return s.Table.GetIsolated(ctx, key)
}

func TestReadOfAHalfAppliedLaunchDoesNotCallItCancelled(t *testing.T) {
	t.Parallel()
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		id := team.Approved(api.Action)
		ports := team.Ports
		ports.Table = &laggingTable{ports.Table, new(check.Must(ports.Table.Get(t.Context(), ledger.Rows(id)[0])))}
		team.Launch()
		check.Must(team.Accounts.Block(t.Context(), team.Owner.Browser, "asker", true))
		seen := check.Must(relay.New(ports, team.Site).Requests.Get(t.Context(), team.Asker.Device, id))
		if seen.State != api.Stopping {
			t.Errorf("the asker is told %s while the agent runs, want stopping", seen.State)
		}
	})
}

func TestRequestThatIsBetweenBoxesAtARevocationStillEnds(t *testing.T) {
	t.Parallel()
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		team.Approved(api.Action)
		filed := check.Must(team.Ports.Table.Range(t.Context(),
			cloud.Range{Partition: "box#" + string(team.Owner.ID) + "#active"})).Rows[0]
		write := func(op cloud.Op, data []byte) {
			check.NoError(t,
				team.Ports.Table.Commit(t.Context(), []cloud.Write{{Op: op, Key: filed.Key, Expect: cloud.AnyVersion, Data: data}}))
		}
		write(cloud.Delete, nil) // This is as if one row of the approval's commit were not visible yet.
		check.Must(team.Accounts.Revoke(t.Context(), team.Owner.Browser, account.CredentialID(team.Owner.Connection)))
		team.Advance(time.Second)
		write(cloud.Put, filed.Data)
		team.Advance(2 * time.Minute)
		team.Commit(func(tx *store.Tx) {
			if n := ledger.Unfinished(tx, team.Asker.ID); n != 0 {
				t.Errorf("the asker still has %d unfinished", n)
			}
		})
	})
}
