package store_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
)

func TestSweepGivesARowThatNeedsManyItemsACommitOfItsOwn(t *testing.T) {
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		const partition, rows, itemsOfLastRow = "box#swept", 30, 90
		sortKey := func(n int) string { return fmt.Sprintf("%02d", n) }
		team.Commit(func(tx *store.Tx) {
			for n := range rows {
				store.At[int](partition, sortKey(n)).Put(tx, &n)
			}
		})
		pick := func(row cloud.Row) bool { return row.Partition == partition }
		check.NoError(t, team.Store.Sweep(t.Context(), pick, func(tx *store.Tx, key cloud.Key) {
			store.DeleteRow(tx, key)
			for n := 1; key.Sort == sortKey(rows-1) && n < itemsOfLastRow; n++ {
				tx.DependOn(cloud.Key{Partition: "box#other", Sort: sortKey(n)})
			}
		}))
		if slices.ContainsFunc(team.Rows(), pick) {
			t.Error("some rows were not visited")
		}
	})
}
