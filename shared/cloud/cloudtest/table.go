package cloudtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/cloud/internal/rules"
)

var tableContract = contract{
	"RowComesBackAsItWasPut":            rowComesBack,
	"EveryExpectationIsEnforced":        expectations,
	"FailedCommitWritesNothing":         failedCommit,
	"RecreatedRowHasANewVersion":        recreatedRow,
	"RacingWritersLoseNoUpdate":         racingWriters,
	"GetManyKeepsOrderRepeatsAndGaps":   getMany,
	"GetIsolatedAgreesWithGet":          getIsolated,
	"LargestCommitsAreAccepted":         largestCommits,
	"BadCommitIsRefusedAndIsNoConflict": badCommits,
	"FeedReportsOnlyInsertedEffects":    feedOfEffects,
}

func key(sort string) cloud.Key { return cloud.Key{Partition: "p", Sort: sort} }

func put(k cloud.Key, data string) cloud.Write {
	return cloud.Write{Op: cloud.Put, Key: k, Expect: cloud.AnyVersion, Data: []byte(data)}
}

func puts(count int, data string) (writes []cloud.Write) {
	for i := range count {
		writes = append(writes, put(key(fmt.Sprintf("%03d", i)), data))
	}
	return writes
}

func (s Subject) commit(t *testing.T, writes ...cloud.Write) {
	t.Helper()
	check.NoError(t, s.Table.Commit(t.Context(), writes))
}

func (s Subject) get(t *testing.T, k cloud.Key) cloud.Row {
	t.Helper()
	row, err := s.Table.Get(t.Context(), k)
	check.NoError(t, err)
	return row
}

func rowComesBack(t *testing.T, s Subject) {
	k := cloud.Key{Partition: "blåbær#1", Sort: "a b/c"}
	equal(t, "a missing row", s.get(t, k), cloud.Row{Key: k})

	expired := time.Now().Add(-time.Hour)
	s.commit(t, cloud.Write{Op: cloud.Put, Key: k, Data: []byte{0, 0xFF}, Expires: expired})
	row := s.get(t, k)
	equal(t, "the version is positive", row.Version > 0, true)
	equal(t, "the expired row", row, cloud.Row{
		Key: k, Version: row.Version, Data: []byte{0, 0xFF}, Expires: expired.Truncate(time.Second),
	})

	s.commit(t, put(k, ""))
	row = s.get(t, k)
	equal(t, "the row replaced by an empty one", row, cloud.Row{Key: k, Version: row.Version})
}

func expectations(t *testing.T, s Subject) {
	for _, op := range []cloud.Op{cloud.Put, cloud.Delete, cloud.Check} {
		for i, c := range []struct {
			exists bool
			expect string
			holds  bool
		}{
			{true, "current", true}, {true, "any", true}, {true, "absent", false}, {true, "other", false},
			{false, "absent", true}, {false, "any", true}, {false, "other", false},
		} {
			k := key(fmt.Sprint(op, i))
			if c.exists {
				s.commit(t, put(k, "old"))
			}
			before := s.get(t, k)
			expect := map[string]cloud.Version{
				"current": before.Version, "any": cloud.AnyVersion, "absent": cloud.Absent, "other": before.Version ^ 1,
			}
			err := s.Table.Commit(t.Context(), []cloud.Write{{Op: op, Key: k, Expect: expect[c.expect], Data: []byte("new")}})
			what, after := fmt.Sprintf("op %d, %+v, error %v", op, c, err), s.get(t, k)
			equal(t, what, [2]bool{err == nil, errors.Is(err, cloud.ErrConflict)}, [2]bool{c.holds, !c.holds})
			switch {
			case !c.holds || op == cloud.Check:
				equal(t, what, after, before)
			case op == cloud.Delete:
				equal(t, what, after, cloud.Row{Key: k})
			default:
				equal(t, what, string(after.Data), "new")
			}
		}
	}
}

func failedCommit(t *testing.T, s Subject) {
	s.commit(t, put(key("kept"), "old"), put(key("guard"), ""))
	err := s.Table.Commit(t.Context(), []cloud.Write{
		put(key("new"), "x"),
		{Op: cloud.Delete, Key: key("kept"), Expect: cloud.AnyVersion},
		{Op: cloud.Check, Key: key("guard"), Expect: cloud.Absent},
	})
	equal(t, "it is a conflict", errors.Is(err, cloud.ErrConflict), true)
	equal(t, "the put", s.get(t, key("new")).Version, cloud.Absent)
	equal(t, "the delete", string(s.get(t, key("kept")).Data), "old")
}

func recreatedRow(t *testing.T, s Subject) {
	s.commit(t, put(key("a"), "same"))
	first := s.get(t, key("a")).Version
	s.commit(t, cloud.Write{Op: cloud.Delete, Key: key("a"), Expect: first})
	s.commit(t, put(key("a"), "same"))
	err := s.Table.Commit(t.Context(), []cloud.Write{{Op: cloud.Check, Key: key("a"), Expect: first}})
	equal(t, "the old version conflicts", errors.Is(err, cloud.ErrConflict), true)
}

func racingWriters(t *testing.T, s Subject) {
	const writers, each = 4, 5
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			for done := 0; done < each; {
				row, err := s.Table.Get(t.Context(), key("tally"))
				if err == nil {
					err = s.Table.Commit(t.Context(), []cloud.Write{
						{Op: cloud.Put, Key: row.Key, Expect: row.Version, Data: append(row.Data, '|')},
					})
				}
				if err == nil {
					done++
				} else if !errors.Is(err, cloud.ErrConflict) {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	equal(t, "marks", len(s.get(t, key("tally")).Data), writers*each)
}

func getMany(t *testing.T, s Subject) {
	s.commit(t, put(key("0"), "zero"), put(key("120"), "late"))
	var keys []cloud.Key
	for i := range 300 {
		keys = append(keys, key(fmt.Sprint(i%150)))
	}
	keys[1] = keys[0]
	rows, err := s.Table.GetMany(t.Context(), keys, cloud.Strong)
	check.NoError(t, err)
	equal(t, "rows", len(rows), len(keys))
	stored := map[string]string{"0": "zero", "120": "late"}
	for i, row := range rows {
		equal(t, "key", row.Key, keys[i])
		equal(t, "data of "+row.Sort, string(row.Data), stored[row.Sort])
	}
	rows, err = s.Table.GetMany(t.Context(), nil, cloud.Strong)
	check.NoError(t, err)
	equal(t, "rows for no keys", len(rows), 0)
}

func getIsolated(t *testing.T, s Subject) {
	s.commit(t, put(key("stored"), "value"))
	for _, k := range []cloud.Key{key("stored"), key("missing")} {
		row, err := s.Table.GetIsolated(t.Context(), k)
		check.NoError(t, err)
		want := s.get(t, k)
		equal(t, "key", row.Key, k)
		equal(t, "version", row.Version, want.Version)
		equal(t, "data", string(row.Data), string(want.Data))
	}
}

func largestCommits(t *testing.T, s Subject) {
	s.commit(t)
	s.commit(t, puts(cloud.MaxCommitWrites, "x")...)
	equal(t, "the last of a hundred", string(s.get(t, key("099")).Data), "x")

	// moto refuses binary values some way below the limit, so this row stays at three quarters of it.
	k := cloud.Key{Partition: strings.Repeat("p", rules.MaxPartitionBytes), Sort: strings.Repeat("s", rules.MaxSortBytes)}
	data := strings.Repeat("x", 290<<10)
	s.commit(t, put(k, data))
	equal(t, "the large row came back", bytes.Equal(s.get(t, k).Data, []byte(data)), true)
}

func badCommits(t *testing.T, s Subject) {
	good := put(key("good"), "x")
	for name, bad := range map[string][]cloud.Write{
		"too many writes":       puts(cloud.MaxCommitWrites, "x"),
		"too many bytes":        puts(11, strings.Repeat("x", 390<<10)),
		"a row over the limit":  {put(key("big"), strings.Repeat("x", cloud.MaxRowBytes))},
		"one row twice":         {{Op: cloud.Check, Key: good.Key}},
		"no sort key":           {put(key(""), "x")},
		"no partition":          {put(cloud.Key{Sort: "s"}, "x")},
		"a long sort key":       {put(key(strings.Repeat("s", rules.MaxSortBytes+1)), "x")},
		"a key that is no text": {put(key("\xFF"), "x")},
		"no operation":          {{Key: key("idle")}},
	} {
		if err := s.Table.Commit(t.Context(), append(bad, good)); err == nil || errors.Is(err, cloud.ErrConflict) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	equal(t, "a cancelled commit says so", errors.Is(s.Table.Commit(stopped, []cloud.Write{good}), context.Canceled), true)
	equal(t, "the good write among them", s.get(t, good.Key).Version, cloud.Absent)
}

func feedOfEffects(t *testing.T, s Subject) {
	effect := func(sort string) cloud.Key { return cloud.Key{Partition: cloud.EffectPrefix + "1", Sort: sort} }
	s.commit(t, put(effect("first"), "x"), put(key("record"), "x"))
	s.commit(t, put(effect("first"), "changed"))
	s.commit(t, cloud.Write{Op: cloud.Delete, Key: effect("first"), Expect: cloud.AnyVersion})
	err := s.Table.Commit(t.Context(), []cloud.Write{put(effect("lost"), "x"), {Op: cloud.Check, Key: key("record")}})
	equal(t, "it is a conflict", errors.Is(err, cloud.ErrConflict), true)
	s.commit(t, put(effect("last"), "x"))

	seen := make(chan cloud.Key, 10)
	background(t, func(ctx context.Context) {
		s.Feed(ctx, func(effects []cloud.Row) {
			for _, row := range effects {
				seen <- row.Key
			}
		})
	})
	equal(t, "the feed", []cloud.Key{receive(t, seen), receive(t, seen)}, []cloud.Key{effect("first"), effect("last")})
}
