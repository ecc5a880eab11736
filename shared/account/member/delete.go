package member

import (
	"context"
	"strings"

	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/account/audit"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/outbox"
	"github.com/errand-relay/errand/shared/store/rowkind"
	"github.com/errand-relay/errand/shared/text"
)

// erasePage deletes an account's data from one page of the table, and emits itself for the next page.
var erasePage = outbox.Kind[rowkind.Erasure]{Name: "member.erase", Queue: cloud.JobsQueue, Claimed: true}

// DeleteOwnAccount removes the caller at once, and starts the job that erases their data.
func (s *Service) DeleteOwnAccount(ctx context.Context, proof account.Proof, in api.DeleteAccount) (struct{}, error) {
	return account.Act(ctx, s.store, proof, func(tx *store.Tx, c account.Caller) (none struct{}, _ error) {
		if err := c.RequirePerson("delete your account"); err != nil {
			return none, err
		}
		if strings.TrimPrefix(text.Fold(in.Handle), "@") != c.Handle {
			return none, api.Errorf(api.CodeInvalid, "Nothing was deleted. To go on, type your handle: %s.", c.Handle)
		}
		if c.Admin && !HasAdmin(tx, c.ID) {
			return none, api.Errorf(api.CodeConflict,
				"You are the only administrator. Make someone else one first, under Members.")
		}
		c.Deleted, c.Erasing = true, true // Offboard saves the account.
		s.outbox.Emit(tx, erasePage.With(rowkind.Erasure{Account: c.ID}))
		return none, s.Offboard(tx, c, c.Account)
	})
}

// HasAdmin reports whether any member but the given one is an administrator. If so, the commit depends on that member.
func HasAdmin(tx *store.Tx, except api.AccountID) bool {
	return anyAdmin(tx, func(id api.AccountID) bool { return id != except && account.GetMember(tx, id) != nil })
}

// AnyoneAppointed reports whether anyone is an administrator, even someone whom the settings shut out for now.
func AnyoneAppointed(tx *store.Tx) bool {
	return anyAdmin(tx, func(api.AccountID) bool { return true })
}

func anyAdmin(tx *store.Tx, counts func(api.AccountID) bool) bool {
	for after, more := "", true; more; more = after != "" {
		var page []*account.Account
		page, after = account.ListAll(tx, after)
		for _, a := range page {
			if a.Admin && !a.Removed && counts(a.ID) {
				return true
			}
		}
	}
	return false
}

// EraseHandler returns the handler of the job that erases a deleted account. It needs every kind of row.
func (s *Service) EraseHandler(kinds rowkind.Kinds) outbox.Handler {
	return erasePage.Handle(func(ctx context.Context, e rowkind.Erasure, _ outbox.Attempt) error {
		// A late copy of the job must not erase someone who has been reinstated since.
		erasing, err := store.View(ctx, s.store, func(tx *store.Tx) (bool, error) {
			a := account.Get(tx, e.Account)
			return a != nil && a.Erasing, nil
		})
		if !erasing {
			return err
		}
		next, err := kinds.ErasePage(ctx, s.store, e)
		if err != nil {
			return err
		}
		if next == nil {
			return s.RecordErased(ctx, e.Account)
		}
		return s.store.Do(ctx, func(tx *store.Tx) error {
			s.outbox.Emit(tx, erasePage.With(*next))
			return nil
		})
	})
}

// RecordErased notes that the last of an account's data is gone.
func (s *Service) RecordErased(ctx context.Context, id api.AccountID) error {
	return s.store.Do(ctx, func(tx *store.Tx) error {
		entry := audit.Entry{Action: audit.Erased, Via: api.ViaOperator, Subject: string(id)}
		if a := account.Get(tx, id); a != nil && a.Erasing {
			entry.Actor, entry.Via = id, api.ViaWeb
			a.Erasing = false
			account.Save(tx, a)
		}
		audit.Append(tx, entry)
		return nil
	})
}
