package pages

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/errand-relay/errand/shared/api"
)

// maxChoices is how many people the form lists. With more than that, it asks the user to search.
const maxChoices = 25

// maxRepositoryChoices is how many repositories the form lists above the people.
const maxRepositoryChoices = 3

type composePage struct {
	Ask    api.Ask     // the form's initial values
	Again  api.Request // the earlier request that is being repeated, if any
	Search string
	People []api.Listing
	// Repositories are those whose owners can be asked together.
	Repositories []string
	More         bool
	NoMatch      bool
}

// Chosen reports whether the form starts with this address ticked.
func (p composePage) Chosen(address string) bool {
	return slices.Contains(api.Addresses(p.Ask.To), address)
}

// compose loads the form for a new request. The "to" parameter preselects a list of addresses, and the "again"
// parameter fills the form from an earlier request.
func (a *app) compose(v visit) (composePage, error) {
	p := composePage{Ask: api.Ask{To: v.Query("to")}}
	again := api.RequestID(v.Query("again"))
	searching := v.URL.Query().Has("q")
	p.Search = searchFor(p.Ask.To)
	if searching {
		p.Search = v.Query("q")
	}
	var found api.Page[api.Listing]
	search := func() (err error) { found, err = a.Accounts.People(v.Ctx, v.Token, p.Search, ""); return err }
	loadEarlier := func() error {
		r, err := a.Requests.Get(v.Ctx, v.Token, again)
		p.Again = r
		p.Ask = api.Ask{Text: r.Text, Access: r.Asked}
		p.Ask.To = cmp.Or(v.Query("to"), r.AskedAs())
		return err
	}
	var err error
	switch {
	case again == "":
		err = search()
	case searching:
		err = inParallel(loadEarlier, search)
	default:
		if err = loadEarlier(); err == nil && p.Again.Offer != nil {
			p.Search = p.Again.AskedAs()
			err = search()
			// Once nobody publishes a name such as "api", it would select another repository, such as "other/api".
			if !publishes(found.Items, p.Again.Offer.Repository) {
				p.Ask.To = v.Query("to")
			}
		} else if err == nil {
			p.Search = p.Again.Owner.Handle
			found, err = a.Accounts.Person(v.Ctx, v.Token, p.Again.Owner.ID)
		}
	}
	p.People = found.Items[:min(len(found.Items), maxChoices)]
	p.More = len(found.Items) > maxChoices
	p.NoMatch = len(found.Items) == 0
	p.Repositories = sharedRepositories(found.Items)
	chosen := api.Addresses(p.Ask.To)
	for _, to := range chosen[:min(len(chosen), api.MaxAddresses)] {
		name, isRepository := api.CutRepositoryPrefix(to)
		if isRepository && !slices.Contains(p.Repositories, name) {
			p.Repositories = append(p.Repositories, name)
		} else if !isRepository && err == nil {
			p.People, err = a.withChosen(v, p.People, to)
		}
	}
	return p, err
}

// searchFor returns the search that the form starts with when it is opened for these addresses.
func searchFor(to string) string {
	if len(api.Addresses(to)) > 1 {
		return ""
	}
	if _, isRepository := api.CutRepositoryPrefix(to); !isRepository {
		to, _, _ = strings.Cut(to, "/")
	}
	return to
}

// publishes reports whether any of these people has an agent for the repository with exactly this name.
func publishes(people []api.Listing, repository string) bool {
	return slices.ContainsFunc(people, func(l api.Listing) bool {
		return slices.ContainsFunc(l.Agents, func(a api.ListedAgent) bool { return a.Repository == repository })
	})
}

// sharedRepositories returns the repositories that the most of these people have, and that at least two have.
func sharedRepositories(people []api.Listing) []string {
	owners := map[string][]api.AccountID{}
	for _, person := range people {
		for _, agent := range person.Agents {
			if agent.Repository != "" && !slices.Contains(owners[agent.Repository], person.ID) {
				owners[agent.Repository] = append(owners[agent.Repository], person.ID)
			}
		}
	}
	maps.DeleteFunc(owners, func(_ string, ids []api.AccountID) bool { return len(ids) < 2 })
	names := slices.SortedFunc(maps.Keys(owners), func(a, b string) int {
		return cmp.Or(len(owners[b])-len(owners[a]), strings.Compare(a, b))
	})
	return names[:min(len(names), maxRepositoryChoices)]
}

// withChosen adds the chosen person to a list of people that leaves them out, so that no search undoes the choice.
func (a *app) withChosen(v visit, people []api.Listing, to string) ([]api.Listing, error) {
	handle, _, _ := strings.Cut(to, "/")
	isChosen := func(l api.Listing) bool { return l.Handle == handle }
	if handle == "" || slices.ContainsFunc(people, isChosen) {
		return people, nil
	}
	found, err := a.Accounts.People(v.Ctx, v.Token, handle, "")
	if i := slices.IndexFunc(found.Items, isChosen); i >= 0 {
		people = slices.Insert(people, 0, found.Items[i])
	}
	return people, err
}
