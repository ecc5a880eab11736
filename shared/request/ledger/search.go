package ledger

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/request/attachment"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/text/search"
)

// A search walks through a person's boxes, newest first. An ended request's entry and its search text (searchtext.go)
// rule it out unless it matches. The rest are candidates: the search reads them, and judges them by what that person
// may see now.

const (
	// candidatesPerRead is how many candidates are read together.
	candidatesPerRead = 100
	// One call stops at the first of these limits, which keep it well within a function's time and memory.
	searchTimeLimit    = 5 * time.Second
	maxEntriesSearched = 25_000
	maxBytesSearched   = 32 << 20
	// bytesPerFile is about how much is read for one file: its name, hash and key.
	bytesPerFile = 200
)

// Criteria are what a request must meet to be found. A zero field accepts every request.
type Criteria struct {
	Words search.Query
	// With reports whether the other party is the person who is searched for.
	With func(api.Person) bool
	// State is one of api.SearchStates.
	State string
	// First and Last bound when the request was asked, inclusively.
	First, Last time.Time
}

// Search returns up to limit of an account's requests that meet the criteria, newest first. It starts after the cursor
// of an earlier page, or with the newest.
func Search(tx *store.Tx, viewer account.Caller, c Criteria, after string, limit int) api.SearchResults {
	s := searcher{Criteria: c, tx: tx, viewer: viewer, limit: limit, results: api.SearchResults{Items: []api.Found{}}}
	if !c.Last.IsZero() {
		end := sortKeyAfter(c.Last)
		after = min(cmp.Or(after, end), end)
	}
	findText, stop := readSearchTexts(tx, viewer.ID, after)
	defer stop()
	var candidates []*boxEntry
	examined, likelyMatches := 0, 0
	for entry := range s.entries(after) {
		examined++
		var text search.Compressed
		if entry.State != "" && !c.Words.IsEmpty() {
			text = findText(entry.sortKey())
			s.bytesRead += len(text)
		}
		if s.mayMatch(entry) && text.MayMatch(s.wordsFor(entry.ID)) {
			candidates = append(candidates, entry)
			if text.IsCurrent() {
				likelyMatches++
			}
		}
		exhausted := examined == maxEntriesSearched || s.bytesRead > maxBytesSearched ||
			time.Since(tx.Now) > searchTimeLimit
		// Candidates are read when there is a full batch of them, or enough that match to fill the page.
		if len(candidates) < candidatesPerRead && likelyMatches <= limit && !exhausted {
			continue
		}
		if full := s.judge(candidates); full {
			return s.results
		}
		if exhausted {
			s.results.Next, s.results.StoppedEarly = entry.sortKey(), true
			return s.results
		}
		candidates, likelyMatches = nil, 0
	}
	s.judge(candidates)
	return s.results
}

// searcher holds the state of one call of Search.
type searcher struct {
	Criteria
	tx        *store.Tx
	viewer    account.Caller
	limit     int
	bytesRead int
	results   api.SearchResults
}

// entries yields each of the viewer's requests once, newest first, from after the cursor to the start of the period.
func (s *searcher) entries(after string) iter.Seq[*boxEntry] {
	return func(yield func(*boxEntry) bool) {
		inPeriod := func(e *boxEntry) bool { return !e.Created.Before(s.First) && yield(e) }
		// The open boxes are read first, so a request that ends meanwhile is seen in one place or in both.
		open := s.openEntries(after)
		if s.State != api.StatesOpen {
			for row, done := range store.Each[boxEntry](s.tx, newestFirst(s.viewer.ID, api.BoxDone, after)) {
				for len(open) > 0 && open[0].sortKey() >= row.Sort {
					if open[0].ID != done.ID && !inPeriod(open[0]) {
						return
					}
					open = open[1:]
				}
				if !inPeriod(done) {
					return
				}
			}
		}
		for _, e := range open {
			if !inPeriod(e) {
				return
			}
		}
	}
}

// sortKeyAfter returns a key that follows those of all the requests that were asked up to a time, and no others.
func sortKeyAfter(t time.Time) string {
	epoch := time.Unix(0, 0)
	sinceEpoch := min(max(t.Sub(epoch), 0), math.MaxInt64-1) // Sub saturates, where UnixNano would overflow.
	return sortKey(epoch.Add(sinceEpoch+1), "")
}

// openEntries returns the viewer's unfinished requests, newest first. The limit on those keeps the list short.
func (s *searcher) openEntries(after string) []*boxEntry {
	boxes := []api.Box{api.BoxWaiting, api.BoxActive, api.BoxSent}
	for _, box := range boxes {
		s.tx.PrefetchRange(newestFirst(s.viewer.ID, box, after))
	}
	entries := map[api.RequestID]*boxEntry{} // A request to oneself is in two boxes.
	for _, box := range boxes {
		for _, e := range store.Each[boxEntry](s.tx, newestFirst(s.viewer.ID, box, after)) {
			entries[e.ID] = e
		}
	}
	return slices.SortedFunc(maps.Values(entries), func(a, b *boxEntry) int {
		return strings.Compare(b.sortKey(), a.sortKey())
	})
}

func newestFirst(id api.AccountID, box api.Box, after string) cloud.Range {
	return cloud.Range{Partition: boxPartition(id, box), After: after, Reverse: true}
}

// mayMatch returns false if a request's entry is enough to rule it out.
func (s *searcher) mayMatch(e *boxEntry) bool {
	if !s.viewer.MaySeeRequestBy(e.Asker) {
		return false
	}
	other := e.Asker
	if other.ID == s.viewer.ID {
		other = e.Owner
	}
	return (s.With == nil || s.With(other)) && (e.State == "" || s.hasState(e.State, true))
}

// wordsFor returns the words that a request's content must have. Its own ID need not be there. An ID counts only when
// it is whole, or short words would match its random letters.
func (s *searcher) wordsFor(id api.RequestID) search.Query { return s.Words.Without(string(id)) }

func (s *searcher) hasState(state api.State, ended bool) bool {
	switch s.State {
	case "":
		return true
	case api.StatesOpen:
		return !ended
	case api.StatesEnded:
		return ended
	}
	return s.State == string(state)
}

// judge reads the candidates, and adds those that match to the results. If one no longer fits, it sets the cursor and
// returns true.
func (s *searcher) judge(candidates []*boxEntry) (full bool) {
	for _, r := range s.read(candidates) {
		content, _ := searchableContent(s.tx, r, s.viewer.ID)
		if !s.wordsFor(r.Proposal.ID).Matches(content.withNames()...) {
			continue
		}
		if len(s.results.Items) == s.limit {
			last := s.results.Items[s.limit-1]
			s.results.Next = sortKey(last.Created, last.ID)
			return true
		}
		found := api.Found{Summary: withHead(*summary(r.Proposal), r.Head), Box: boxFor(r, s.viewer.ID)}
		if i, line := s.Words.BestLine(content.texts...); line != "" {
			found.Match = &api.Match{In: content.places[i], Line: line}
		}
		s.results.Items = append(s.results.Items, found)
	}
	return false
}

// read returns those candidates that the viewer may see and that are in the wanted state. It also queues the reads of
// their files' names.
func (s *searcher) read(candidates []*boxEntry) (requests []*request.Request) {
	for _, e := range candidates {
		s.tx.Prefetch(Rows(e.ID)...)
	}
	for _, e := range candidates {
		r := Peek(s.tx, e.ID)
		if r == nil {
			continue
		}
		s.bytesRead += len(r.Proposal.Text)
		if r.Reply != nil {
			s.bytesRead += len(r.Reply.Text)
		}
		r = cmp.Or(r.ForCandidate(s.viewer.ID), r)
		if r.Erased || !r.IsParty(s.viewer.ID) || !s.hasState(r.State, r.Ended()) {
			continue
		}
		requests = append(requests, r)
		for _, set := range r.Files() {
			attachment.Prefetch(s.tx, set)
			s.bytesRead += set.Count * bytesPerFile
		}
	}
	return requests
}

// boxFor returns the most urgent of the viewer's boxes that lists a request.
func boxFor(r *request.Request, viewer api.AccountID) api.Box {
	listedIn := boxesOf(r.Proposal, r.Head)
	for _, box := range Boxes {
		if slices.Contains(listedIn, boxPartition(viewer, box)) {
			return box
		}
	}
	return api.BoxDone
}

// content is what one party can search in a request. Each text has the place of the same index.
type content struct {
	texts  []string
	places []api.MatchPlace
	names  string // These are the names of the people, the agent and any repository that was asked.
}

func (c *content) add(place api.MatchPlace, text string) {
	if text != "" {
		c.texts, c.places = append(c.texts, text), append(c.places, place)
	}
}

func (c *content) withNames() []string { return append([]string{c.names}, c.texts...) }

// searchableContent takes everything from the party's view of the request, so nobody can find what they could not
// read. It reports false if the names of some files could not be read.
func searchableContent(tx *store.Tx, r *request.Request, viewer api.AccountID) (c content, complete bool) {
	files := request.ViewContext{Inputs: attachment.List(tx, r.Proposal.Inputs)}
	complete = len(files.Inputs) == r.Proposal.Inputs.Count
	if r.ShowsReply(viewer) {
		files.Files = attachment.List(tx, r.Reply.Files)
		complete = complete && len(files.Files) == r.Reply.Files.Count
	}
	v := r.View(viewer, files)
	c.names = strings.Join([]string{v.Agent, v.Asker.Name, "@" + v.Asker.Handle, v.Owner.Name, "@" + v.Owner.Handle}, "\n")
	if v.Offer != nil {
		c.names += "\n" + api.RepositoryPrefix + v.Offer.Repository
	}
	c.add(api.InRequest, v.Text)
	c.add(api.InReply, v.Reply)
	c.add(api.InNote, v.Note)
	for _, f := range v.Inputs {
		c.add(api.InAttachment, f.Name)
	}
	for _, f := range v.Files {
		c.add(api.InFile, f.Name)
	}
	if v.Changes != nil {
		for _, f := range v.Changes.Files {
			c.add(api.InChangedPath, f.Path)
			c.add(api.InChangedPath, f.From)
		}
	}
	return c, complete
}
