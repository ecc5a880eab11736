package ledger

import (
	"slices"
	"strings"

	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/request/attachment"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/rowkind"
)

// Kinds lists the package's kinds of row. A restore ends every request, so the queues and quotas start empty.
func (l *Ledger) Kinds() rowkind.Kinds {
	const requests = requestPrefix + "*"
	return rowkind.Kinds{
		rowkind.Kept.Rows(requests, "head", rowkind.OnBackup(readForBackup), rowkind.OnRestore(restore)),
		rowkind.KeptWithParent.Rows(requests, "proposal", rowkind.OnErase(l.eraseParty)),
		rowkind.KeptWithParent.Rows(requests, "reply"),
		rowkind.KeptWithParent.Rows(requests, auditPrefix+"*"),
		rowkind.Dropped.Rows(requests, "reminded"),
		rowkind.Rebuilt.Rows(boxPrefix+"*", "*"),
		rowkind.Rebuilt.Rows(searchTextPrefix+"*", "*"),
		rowkind.Dropped.Rows(searchUpgradeRow.Partition, "*"),
		rowkind.Rebuilt.Rows("queue#*", "*"),
		rowkind.Rebuilt.Rows("quota#*", "requests"),
	}
}

func idOf(key cloud.Key) api.RequestID {
	return api.RequestID(strings.TrimPrefix(key.Partition, requestPrefix))
}

// readForBackup reads all the rows of a request, which puts them in the backup together. It starts again if an
// audit row of a recent commit is not visible yet.
func readForBackup(tx *store.Tx, row store.Ref[head], h *head) {
	id := idOf(row.Key)
	for seq := 1; seq <= h.EventCount; seq++ {
		tx.Prefetch(auditRow(id, seq).Key)
	}
	if r := Peek(tx, id); r != nil {
		for _, set := range r.Files() {
			attachment.ReadForBackup(tx, set)
		}
	}
	for seq := 1; seq <= h.EventCount && tx.Now.Sub(h.Updated) < commitVisibleWithin; seq++ {
		if auditRow(id, seq).Peek(tx) == nil {
			tx.Restart()
		}
	}
}

// restore ends a restored request that was unfinished, and puts it in its boxes. Nobody is notified, because a
// restore keeps no destinations.
func restore(tx *store.Tx, row store.Ref[head], h *head) {
	id := idOf(row.Key)
	if !repair(tx, id, h) {
		row.Delete(tx)
		return
	}
	e := &Entry{Request: Peek(tx, id), stored: *h}
	if e.Request == nil {
		return // The transaction has failed.
	}
	attachment.Relink(tx, e.Proposal.Inputs, id, func(other api.RequestID) bool {
		h := headRow(other).Peek(tx)
		return h != nil && !h.Erased
	})
	e.Abandon(request.Restored)
	if len(e.NewEvents) > 0 {
		write(tx, e, account.Caller{})
	}
	updateBoxes(tx, e.Request, &request.Head{}, false)
}

// repair makes a request's rows agree with its head, and reports false if the proposal is missing. A table that was
// recovered to a point in time can hold part of a commit. A reply that does not match the head may be one that was
// withheld, so it is emptied.
func repair(tx *store.Tx, id api.RequestID, h *head) bool {
	proposal, reply := proposalRow(id).Peek(tx), replyRow(id).Peek(tx)
	if proposal == nil {
		return false
	}
	if proposal.Stamp != h.ProposalStamp {
		proposal.Stamp = h.ProposalStamp
		proposalRow(id).Put(tx, proposal)
	}
	if reply == nil && h.ReplyStamp != 0 || reply != nil && reply.Stamp != h.ReplyStamp {
		replyRow(id).Put(tx, &stamped[request.Reply]{h.ReplyStamp, &request.Reply{}})
	}
	return true
}

// eraseParty ends and erases a request if the account that is being deleted is one of its parties.
// If the request was only offered to that account, it goes on without it.
func (l *Ledger) eraseParty(
	tx *store.Tx, _ store.Ref[stamped[request.Proposal]], p *stamped[request.Proposal], id api.AccountID,
) {
	if slices.ContainsFunc(p.Value.Candidates(), func(c request.Candidate) bool { return c.Owner.ID == id }) {
		if e := Open(tx, p.Value.ID); e != nil && !e.Erased {
			e.ForgetCandidate(id)
			l.Save(tx, e, account.Caller{})
		}
	}
	if p.Value.Asker.ID != id && p.Value.Owner.ID != id {
		return
	}
	if e := Open(tx, p.Value.ID); e != nil {
		e.Abandon(request.AccessEnded)
		l.Erase(tx, e, id)
		e.Anonymise(id)
		l.Save(tx, e, account.Caller{})
	}
}
