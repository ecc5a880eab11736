package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/text"
)

const (
	boxPrefix    = "box#"
	excerptBytes = 160
)

// Boxes are all the lists in which a person's requests can appear, most urgent first.
var Boxes = []api.Box{api.BoxWaiting, api.BoxUncollected, api.BoxActive, api.BoxSent, api.BoxDone}

// boxEntry is a row of a box. Its State is set only in the box of ended requests, and not always there.
type boxEntry struct{ api.Summary }

func (e *boxEntry) sortKey() string { return sortKey(e.Created, e.ID) }

func boxPartition(id api.AccountID, box api.Box) string {
	return boxPrefix + string(id) + "#" + string(box)
}

// partyOfDoneBox returns whose box of ended requests a partition is, or "" if it is any other partition.
func partyOfDoneBox(partition string) api.AccountID {
	id, _, _ := strings.Cut(strings.TrimPrefix(partition, boxPrefix), "#")
	if partition != boxPartition(api.AccountID(id), api.BoxDone) {
		return ""
	}
	return api.AccountID(id)
}

// sortKey orders requests by a time, and then by ID.
func sortKey(created time.Time, id api.RequestID) string {
	return fmt.Sprintf("%019d#%s", created.UnixNano(), id)
}

// boxesOf returns the partitions of the boxes that list a request in this state, apart from its candidates'.
func boxesOf(p *request.Proposal, h *request.Head) []string {
	asker, owner := p.Asker.ID, p.Owner.ID
	switch {
	case h.State == "":
		return nil
	case h.AwaitsOwner() && !p.HasOwner():
		return []string{boxPartition(asker, api.BoxSent)}
	case h.AwaitsOwner():
		return []string{boxPartition(asker, api.BoxSent), boxPartition(owner, api.BoxWaiting)}
	}
	var boxes []string
	if !h.Ended() {
		boxes = []string{boxPartition(asker, api.BoxSent), boxPartition(owner, api.BoxActive)}
	}
	// A run that may still report is also filed as done, so that retention finds it if it never does.
	if !h.State.Ended() {
		return boxes
	}
	for _, party := range []api.AccountID{asker, owner} {
		if party != "" && !slices.Contains(h.HiddenFrom, party) {
			boxes = append(boxes, boxPartition(party, api.BoxDone))
		}
	}
	if h.Ended() && h.Received.IsZero() && !h.Erased && !h.EndedByAsker(p) {
		boxes = append(boxes, boxPartition(asker, api.BoxUncollected))
	}
	return boxes
}

// updateBoxes moves a request between boxes. A box's row holds only fields that never change, except by erasure or
// when an offer is taken, so a row that stays in its box is written again only if rewrite is set.
func updateBoxes(tx *store.Tx, r *request.Request, before *request.Head, rewrite bool) {
	p := r.Proposal
	was, is := boxesOf(p, before), boxesOf(p, r.Head)
	for _, box := range slices.Concat(was, is) {
		if !slices.Contains(is, box) {
			deleteEntry(tx, p, box)
		} else if rewrite || !slices.Contains(was, box) {
			putEntry(tx, r, box)
		}
	}
}

// putEntry lists a request in a box. In a box of ended requests it also stores the state and the search text, except
// for an uncertain request, which can still get a reply without leaving that box.
func putEntry(tx *store.Tx, r *request.Request, box string) {
	e := &boxEntry{*summary(r.Proposal)}
	key := e.sortKey()
	if party := partyOfDoneBox(box); party != "" && r.State != api.Uncertain {
		e.State = r.State
		if text := searchTextOf(tx, r, party); text != nil {
			searchTextRow(party, key).Put(tx, &text)
		} else {
			searchTextRow(party, key).Delete(tx)
		}
	}
	store.At[boxEntry](box, key).Put(tx, e)
}

func deleteEntry(tx *store.Tx, p *request.Proposal, box string) {
	key := sortKey(p.Created, p.ID)
	store.At[boxEntry](box, key).Delete(tx)
	if party := partyOfDoneBox(box); party != "" {
		searchTextRow(party, key).Delete(tx)
	}
}

func summary(p *request.Proposal) *api.Summary {
	s := &api.Summary{
		ID: p.ID, Asker: p.Asker, Owner: p.Owner, Created: p.Created,
		Excerpt: text.Clip(text.Line(text.Clip(p.Text, 8*excerptBytes)), excerptBytes),
	}
	if p.Text == "" {
		s.Excerpt = "(deleted)"
	}
	if p.Agent != nil {
		s.Agent = p.Agent.Name
	}
	return s
}

// withHead fills in the fields of a summary that change.
func withHead(s api.Summary, h *request.Head) api.Summary {
	s.State, s.Access, s.Updated = h.State, h.Access, h.Updated
	s.Ending, s.MayReport = h.Ending(), h.MayReport()
	return s
}

// List returns a page of one of an account's boxes, newest first.
func List(tx *store.Tx, id api.AccountID, box api.Box, after string, limit int) api.Page[api.Summary] {
	return ListEach(tx, id, []api.Box{box}, after, limit)[0]
}

// ListEach is List for several boxes, which it reads together.
func ListEach(tx *store.Tx, id api.AccountID, boxes []api.Box, after string, limit int) []api.Page[api.Summary] {
	ranges := make([]cloud.Range, len(boxes))
	for i, box := range boxes {
		ranges[i] = cloud.Range{Partition: boxPartition(id, box), After: after, Reverse: true, Limit: limit}
		tx.PrefetchList(ranges[i])
	}
	pages := make([]api.Page[api.Summary], len(boxes))
	entries := make([][]*boxEntry, len(boxes))
	for i, r := range ranges {
		entries[i], pages[i].Next = store.List[boxEntry](tx, r, nil)
		for _, e := range entries[i] {
			tx.Prefetch(headRow(e.ID).Key)
		}
	}
	for i := range pages {
		pages[i].Items = []api.Summary{}
		for _, e := range entries[i] {
			if h := headRow(e.ID).Peek(tx); h != nil {
				pages[i].Items = append(pages[i].Items, withHead(e.Summary, &h.Head))
			}
		}
	}
	return pages
}
