package ledger

import (
	"iter"
	"strings"

	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/text/search"
)

// A search text is a compressed copy of what one party can search in an ended request. It is written and deleted in the
// same commit as that party's entry in the box of ended requests, and has the same sort key. A person's search texts
// share a partition, so a search reads hundreds of them in one call.
//
// A search reads any request that has no search text, and judges each match by the request itself. So a search text
// only ever saves work, and one that is missing changes no result. Nor does a stale one, as long as what a party can
// see of a request never grows once it has a search text.

const (
	searchTextPrefix = "search#"
	// maxSearchTextBytes keeps a commit within the table's 4 MB even if a sweep fills it with search texts, of which it
	// takes about 16. Prose of the greatest length that a request and its reply may have fits.
	maxSearchTextBytes = 128 << 10
)

func searchTextPartition(party api.AccountID) string { return searchTextPrefix + string(party) }

func searchTextRow(party api.AccountID, sortKey string) store.Ref[search.Compressed] {
	return store.At[search.Compressed](searchTextPartition(party), sortKey)
}

// searchTextOf returns a party's search text for an ended request, or nil if it can have none.
func searchTextOf(tx *store.Tx, r *request.Request, party api.AccountID) search.Compressed {
	if r.Erased {
		return search.Compress() // With no search text at all, every search would read the request.
	}
	c, complete := searchableContent(tx, r, party)
	if !complete {
		return nil
	}
	// What the asker wrote is kept apart, so that they cannot test guesses at a reply against the row's size.
	asked, answered := []string{c.names}, []string{}
	for i, text := range c.texts {
		if c.places[i] == api.InRequest || c.places[i] == api.InAttachment {
			asked = append(asked, text)
		} else {
			answered = append(answered, text)
		}
	}
	text := search.Compress(strings.Join(asked, "\n"), strings.Join(answered, "\n"))
	if len(text) > maxSearchTextBytes {
		return nil
	}
	return text
}

// readSearchTexts returns a function that finds a party's search text by its sort key, or else returns nil. The keys
// must descend from after. The caller must call stop.
func readSearchTexts(
	tx *store.Tx, party api.AccountID, after string,
) (find func(sortKey string) search.Compressed, stop func()) {
	next, stop := iter.Pull2(store.Each[search.Compressed](tx, cloud.Range{
		Partition: searchTextPartition(party), After: after, Reverse: true, Consistency: cloud.Eventual,
	}))
	var row store.Ref[search.Compressed]
	var text *search.Compressed
	more := true
	return func(sortKey string) search.Compressed {
		for more && (text == nil || row.Sort > sortKey) {
			row, text, more = next()
		}
		if row.Sort != sortKey {
			return nil
		}
		return *text
	}, stop
}
