package approval

import (
	"cmp"
	"slices"

	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/request/ledger"
	"github.com/errand-relay/errand/shared/request/spending"
	"github.com/errand-relay/errand/shared/request/standing"
	"github.com/errand-relay/errand/shared/store"
)

// maxPrefetchedOwners is how many of a repository's owners have all their rows read before the few are chosen, which
// saves a round trip in a team of the usual size.
const maxPrefetchedOwners = 2 * api.MaxOffered

// offer addresses a proposal to the owners of a repository who could take it, or to the best placed few of them.
// If exact is set, the address is a repository's whole name, and must not select another that ends the same way.
func offer(tx *store.Tx, p *request.Proposal, typed string, exact bool) error {
	asker, owners := p.Asker.ID, 0
	prefetchParties := func(owner api.AccountID) {
		ledger.PrefetchParties(tx, asker, owner)
		standing.Prefetch(tx, asker, owner)
		spending.Prefetch(tx, asker, owner)
	}
	repository, agents, err := account.FindRepository(tx, typed, func(owner api.AccountID) {
		tx.Prefetch(account.RelationSnapshotKeys(asker, owner)...)
		if owners++; owners <= maxPrefetchedOwners {
			prefetchParties(owner)
		}
	})
	if err != nil {
		return err
	}
	if exact && typed != api.RepositoryPrefix+repository {
		return api.Errorf(api.CodeUnknownRepository,
			"Nobody here publishes %s any more. If you mean %s%s, make a new request.",
			typed, api.RepositoryPrefix, repository)
	}
	agents = slices.DeleteFunc(agents, func(a account.RepositoryAgent) bool { return a.Owner.ID == asker })
	if len(agents) == 0 {
		return api.Errorf(api.CodeConflict, "Only you have an agent for %s. To use it, ask yourself: me.", repository)
	}
	// The refusal is the same whoever has blocked whom, as it is for one person.
	refusal := error(api.Errorf(api.CodeForbidden, "You cannot send requests to the owners of %s.", repository))
	var candidates []request.Candidate
	for _, a := range bestPlacedFirst(p.ID, agents) {
		chosen := func(c request.Candidate) bool { return c.Owner.ID == a.Owner.ID }
		between := account.PeekRelation(tx, asker, a.Owner.ID)
		if len(candidates) == api.MaxOffered || slices.ContainsFunc(candidates, chosen) ||
			between.Other == nil || between.Blocked {
			continue
		}
		c := request.Candidate{Owner: a.Owner, Agent: agentOf(a.Agent)}
		if err := checkCandidate(tx, p.To(c), a.Agent); err != nil {
			refusal = err
			continue
		}
		candidates = append(candidates, c)
		prefetchParties(c.Owner.ID)
	}
	if len(candidates) == 0 {
		return refusal
	}
	for i, c := range candidates {
		candidates[i].Epoch = account.GetRelation(tx, asker, c.Owner.ID).Epoch
	}
	p.OfferTo(repository, candidates)
	return nil
}

// forgottenPrefix returns a refusal that says so if an address that selects no person is a repository's name.
func forgottenPrefix(tx *store.Tx, to string) error {
	name, _, err := account.FindRepository(tx, to)
	if err != nil {
		return nil //nolint:nilerr // It is no repository's name, so the caller's own refusal stands.
	}
	return api.Errorf(api.CodeUnknownPerson, "%s is a repository, not a person. To ask its owners, write %s%s.",
		name, api.RepositoryPrefix, name)
}

// namesOffer reports whether an address is that of the repository to which a request was offered.
func namesOffer(to string, o *request.Offer) bool {
	typed, isRepository := api.CutRepositoryPrefix(to)
	wanted, err := api.RepositoryName(typed)
	return isRepository && err == nil && o != nil && api.RepositoryMatches(o.Repository, wanted)
}

// checkCandidate returns the refusal that the proposal would get if its agent were asked by name.
func checkCandidate(tx *store.Tx, p *request.Proposal, a api.Agent) error {
	if _, err := chooseAgent(p, []api.Agent{a}, a.Name); err != nil {
		return err
	}
	if forbidden := request.CheckProfile(tx.Controls(), a.Profile, p.Access); forbidden != nil {
		return forbidden
	}
	return cmp.Or(p.CheckAgentTakesSource(), spending.Admit(tx, p))
}

// bestPlacedFirst orders agents by how soon they could start: those that are online, then those that are offline by
// when they were last seen, and last those that are paused. Among the online ones, each request has its own order of
// owners, so that the same few are not asked every time. An owner's default agent comes before their others.
func bestPlacedFirst(id api.RequestID, agents []account.RepositoryAgent) []account.RepositoryAgent {
	return slices.SortedStableFunc(slices.Values(agents), func(a, b account.RepositoryAgent) int {
		byOwner := b.Presence.LastSeen.Compare(a.Presence.LastSeen)
		if a.Presence.Ready() {
			byOwner = cmp.Compare(request.Hash([]any{id, a.Owner.ID}), request.Hash([]any{id, b.Owner.ID}))
		}
		return cmp.Or(
			trueFirst(a.Presence.Ready(), b.Presence.Ready()),
			trueFirst(!a.Presence.Paused, !b.Presence.Paused),
			byOwner,
			trueFirst(a.Agent.Default, b.Agent.Default),
		)
	})
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
