package ledger_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/command/dev"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/settings"
)

// slowTable is a table of a few empty pages, each of which takes ten seconds to scan.
type slowTable struct {
	cloud.Table
	scans *atomic.Int64
}

const slowPages = 4

func (t slowTable) Scan(_ context.Context, cursor string) (page cloud.Page, _ error) {
	t.scans.Add(1)
	time.Sleep(10 * time.Second)
	if len(cursor) < slowPages-1 {
		page.Next = cursor + "x"
	}
	return page, nil
}

func TestJobsThatScanTheTableVisitEachPageOnceHoweverSlowItIs(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var scans atomic.Int64
		r := relaytest.Start(t, relaytest.InMemory, func(c *dev.Config) {
			c.Wrap = func(_ string, p cloud.Ports) cloud.Ports {
				p.Table = slowTable{p.Table, &scans}
				return p
			}
		})
		time.Sleep(20 * time.Minute)
		if n := scans.Swap(0); n != slowPages {
			t.Errorf("adding search texts to %d pages took %d scans", slowPages, n)
		}

		for i, want := range []int64{slowPages, 0} {
			r.Configure(func(w *settings.Workspace) { w.Release = fmt.Sprint("v9.0.", i) })
			time.Sleep(20 * time.Minute)
			if n := scans.Swap(0); n != want {
				t.Errorf("upgrade %d took %d scans, want %d", i+1, n, want)
			}
		}

		r.Add("administrator")
		deletion := client.Call{Method: "POST", Path: "/v1/me/delete", Body: api.DeleteAccount{Handle: "leaver"}}
		check.NoError(t, r.Add("leaver").Browser.Do(t.Context(), deletion, nil))
		time.Sleep(20 * time.Minute)
		if n := scans.Load(); n != 2*slowPages {
			t.Errorf("erasing an account in two passes over %d pages took %d scans", slowPages, n)
		}
	})
}
