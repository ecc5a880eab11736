package limits_test

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/client"
	askcmd "github.com/errand-relay/errand/cli/command/ask"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/settings"
)

func TestLongListsTakeFewReadsAndShortOnesFewRows(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		for range 200 {
			s.Owner.Decide(check.Must(s.ask(api.Ask{Text: "Again", Access: api.Action})).ID, api.Approve)
		}
		s.allows(100, "from 1 to 100", func(n int) error {
			query := url.Values{"limit": {strconv.Itoa(n)}}
			return s.Asker.Client.Do(s.t.Context(), client.Call{Method: http.MethodGet, Path: "/v1/requests", Query: query}, nil)
		})
		inbox := func(limit int) func() {
			return func() {
				if entries, _, err := askcmd.Inbox(s.t.Context(), s.Asker.Client, []api.Box{api.BoxSent},
					limit); len(entries) != limit {
					s.t.Fatalf("%d of %d requests: %v", len(entries), limit, err)
				}
			}
		}
		few := s.cost(inbox(5))
		if all := s.cost(inbox(200)); few.rows > 20 || all.calls > 2*few.calls {
			s.t.Errorf("5 requests took %d reads of %d rows, and 200 took %d reads", few.calls, few.rows, all.calls)
		}
		passing := s.cost(func() {
			busy := api.Claim{Lease: relaytest.NewLease(), Busy: []string{"helper"}}
			if claimed := check.Must(s.Owner.Client.Claim(s.t.Context(), busy)); claimed.Work != nil {
				s.t.Errorf("a busy agent was given %s", claimed.Work.Request)
			}
		})
		if passing.calls > 5 {
			s.t.Errorf("passing over 200 requests took %d reads and commits", passing.calls)
		}
		time.Sleep(time.Minute)
		last := s.Owner.Decide(check.Must(s.ask(api.Ask{Text: "Only look", Access: api.ReadOnly})).ID, api.Approve)
		claim := api.Claim{Lease: relaytest.NewLease(), Busy: []string{"helper"}, ReadOnly: true}
		if work := check.Must(s.Owner.Client.Claim(s.t.Context(), claim)).Work; work == nil || work.Request != last.ID {
			s.t.Errorf("the request behind them was not handed out: %+v", work)
		}
	}, relaytest.Unlimited, relaytest.Settings(func(w *settings.Workspace) { w.Limits.OpenRequests = 1000 }))
}

func TestSearchTakesWordsUpToItsLimit(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		s.allows(200, "200 characters", func(n int) error {
			search := api.Search{Words: strings.Repeat("é", n)}
			return check.ErrorOf(s.Asker.Client.SearchRequests(s.t.Context(), search, "", 1))
		})
	})
}

func TestSearchReadsNoEndedRequestThatItDoesNotNeed(t *testing.T) {
	simulateInParallel(t, func(s *meteredTeam) {
		const ended, page, rowsOfARequest, otherRows = 50, 5, 3, 15
		for range ended {
			s.Owner.Decide(check.Must(s.ask(api.Ask{Text: "Where do we retry failed payments?"})).ID, api.Decline)
		}
		rowsRead := func(search api.Search) int {
			return s.cost(func() { check.Must(s.Asker.Client.SearchRequests(s.t.Context(), search, "", page)) }).rows
		}
		// Every search reads the entries, and one for words reads as many search texts.
		wantFewRows := func(when string) {
			for search, want := range map[api.Search]int{
				{State: "failed"}: ended, {Person: "me"}: ended,
				{Words: "invoices"}: 2 * ended, {Words: `"retry payments"`}: 2 * ended, {Words: "{}"}: 2 * ended,
				{Words: "retry"}: 2*ended + (page+1)*rowsOfARequest,
			} {
				if rows := rowsRead(search); rows < want || rows > want+otherRows {
					s.t.Errorf("%s, %+v read %d rows", when, search, rows)
				}
			}
		}
		wantFewRows("at first")
		s.DropSearchTexts()
		if rows := rowsRead(api.Search{Words: "invoices"}); rows < (1+rowsOfARequest)*ended {
			s.t.Errorf("without search texts, a search read only %d rows", rows)
		}
		time.Sleep(6 * time.Minute)
		wantFewRows("after the schedule's first run")
	})
}
