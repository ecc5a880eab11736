package relaytest

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/errand-relay/errand/cli/command/dev"
	"github.com/errand-relay/errand/shared/cloud"
)

// Replica answers the functions' eventually consistent reads, and can be made to fall behind the table. Its zero value
// is ready to attach.
type Replica struct{ frozen atomic.Pointer[[]cloud.Row] }

// Attach is an option for Start.
func (rep *Replica) Attach(c *dev.Config) {
	Wrap(func(_ string, p cloud.Ports) cloud.Ports {
		p.Table = replicatedTable{p.Table, rep}
		return p
	})(c)
}

// Freeze makes the replica miss every later commit.
func (rep *Replica) Freeze(r *Relay) { rep.frozen.Store(new(r.Rows())) }

type replicatedTable struct {
	cloud.Table
	*Replica
}

func (t replicatedTable) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	frozen := t.frozen.Load()
	if frozen == nil || c == cloud.Strong {
		return t.Table.GetMany(ctx, keys, c)
	}
	rows := make([]cloud.Row, len(keys))
	for i, key := range keys {
		rows[i].Key = key
		if at := slices.IndexFunc(*frozen, func(row cloud.Row) bool { return row.Key == key }); at >= 0 {
			rows[i] = (*frozen)[at]
		}
	}
	return rows, nil
}

func (t replicatedTable) Range(ctx context.Context, r cloud.Range) (cloud.Page, error) {
	frozen := t.frozen.Load()
	if frozen == nil || r.Consistency == cloud.Strong {
		return t.Table.Range(ctx, r)
	}
	order := strings.Compare
	if r.Reverse {
		order = func(a, b string) int { return strings.Compare(b, a) }
	}
	rows := slices.DeleteFunc(slices.Clone(*frozen), func(row cloud.Row) bool {
		return row.Partition != r.Partition || !strings.HasPrefix(row.Sort, r.Prefix) ||
			r.After != "" && order(row.Sort, r.After) <= 0
	})
	slices.SortFunc(rows, func(a, b cloud.Row) int { return order(a.Sort, b.Sort) })
	return cloud.Page{Rows: rows}, nil
}
