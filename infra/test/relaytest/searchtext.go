package relaytest

import (
	"strings"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/text/search"
)

// DropSearchTexts leaves every request as the first release stored it, with no search text and no state in its entries.
func (r *Relay) DropSearchTexts() {
	r.t.Helper()
	isEntry := func(key cloud.Key) bool { return strings.HasPrefix(key.Partition, "box#") }
	pick := func(row cloud.Row) bool { return isEntry(row.Key) || strings.HasPrefix(row.Partition, "search#") }
	check.NoError(r.t, r.Services().Store.Sweep(r.t.Context(), pick, func(tx *store.Tx, key cloud.Key) {
		if !isEntry(key) {
			store.DeleteRow(tx, key)
			return
		}
		row := store.Ref[api.Summary]{Key: key}
		entry := row.Get(tx)
		entry.State = ""
		row.Put(tx, entry)
	}))
}

// SearchTextsWith counts everyone's search texts that have some words. They are compressed, so looking through the
// decrypted rows would not find those.
func (r *Relay) SearchTextsWith(words string) (n int) {
	r.t.Helper()
	for _, row := range r.Rows() {
		if !strings.HasPrefix(row.Partition, "search#") {
			continue
		}
		r.Commit(func(tx *store.Tx) {
			text := store.Ref[search.Compressed]{Key: row.Key}.Peek(tx)
			if text != nil && text.MayMatch(search.Parse(words)) {
				n++
			}
		})
	}
	return n
}
