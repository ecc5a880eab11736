package meter_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-relay/errand/cli/command/dev"
	"github.com/errand-relay/errand/infra/test/cost"
	"github.com/errand-relay/errand/infra/test/cost/meter"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/cloud"
)

func TestTableIsBilledBySizeAndTransactionsTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m meter.Meter
		var table cloud.Table
		relaytest.Start(t, relaytest.InMemory, func(c *dev.Config) {
			c.Wrap = func(_ string, p cloud.Ports) cloud.Ports {
				table = p.Table
				return p
			}
		}, m.Attach)
		large := cloud.Key{Partition: "p", Sort: "large"}
		missing := cloud.Key{Partition: "p", Sort: "missing"}
		costs := func(what string, item cost.Item, want float64, err error) {
			t.Helper()
			if got := m.Take(); err != nil || got.Used[item] != want ||
				got.Partitions["p"].Reads+got.Partitions["p"].Writes != want {
				t.Errorf("%s used %v, want %v: %v", what, got.Used, want, err)
			}
		}
		commit := func(writes ...cloud.Write) error { return table.Commit(t.Context(), writes) }
		costs("a new row of 5 KB", cost.Writes, 2*5, commit(cloud.Write{Op: cloud.Put, Key: large, Data: make([]byte, 5000)}))
		costs("two checks", cost.Writes, 2*(5+1), commit(cloud.Write{Op: cloud.Check, Key: large, Expect: cloud.AnyVersion},
			cloud.Write{Op: cloud.Check, Key: missing}))
		_, err := table.GetMany(t.Context(), []cloud.Key{large, missing, large}, cloud.Strong)
		costs("reading both", cost.Reads, 2+1, err)
		_, err = table.GetMany(t.Context(), []cloud.Key{large, missing}, cloud.Eventual)
		costs("reading both with eventual consistency", cost.Reads, 1.5, err)
		_, err = table.Range(t.Context(), cloud.Range{Partition: "p", Consistency: cloud.Eventual})
		costs("ranging with eventual consistency", cost.Reads, 1, err)
		costs("a lone delete", cost.Writes, 5, commit(cloud.Write{Op: cloud.Delete, Key: large, Expect: cloud.AnyVersion}))
	})
}

func TestFunctionIsColdAgainAfterAQuietWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m meter.Meter
		person := relaytest.Start(t, relaytest.InMemory, m.Attach).Add("person")
		m.Take()
		for _, pause := range []time.Duration{time.Minute, time.Minute, 10 * time.Minute} {
			time.Sleep(pause)
			if _, err := person.Client.Me(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		got := m.Take()
		if work := got.Functions["people"]; work.Invocations != 3 || work.ColdStarts != 1 || got.Used[cost.HTTPCalls] != 3 {
			t.Errorf("three calls came to %+v and %v", work, got.Used)
		}
	})
}
