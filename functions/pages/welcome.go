package pages

import (
	"slices"

	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/httpapi"
	"github.com/errand-relay/errand/shared/release"
)

// setUp holds what a member has set up so far.
type setUp struct {
	destinationsPage
	Computers api.Page[api.Credential]
}

func (a *app) setUp(v visit) (p setUp, err error) {
	err = inParallel(
		func() (err error) { p.destinationsPage, err = a.destinations(v); return err },
		a.credentials(&p.Computers, v, api.ViaDevice),
	)
	return p, err
}

// HasDestination reports whether the member has chosen any destination.
func (p setUp) HasDestination() bool {
	return slices.ContainsFunc(p.Items, func(d api.Destination) bool { return d.Address != "" })
}

// welcome asks a new member to choose a destination. It redirects members who are already set up.
func (a *app) welcome(v visit) (setUp, error) {
	p, err := a.setUp(v)
	switch {
	case err != nil:
		return p, err
	case len(p.Computers.Items) > 0 || p.HasDestination():
		return p, redirect("/")
	case len(p.Items) == 0:
		return p, redirect("/connect")
	}
	return p, nil
}

type connectPage struct {
	Commands  api.ConnectCommands // without a code, which the browser fetches and adds
	Connected *api.Credential
}

// connect loads the page that connects a computer. It reports success once the member's newest computer is not the
// one in the "known" parameter.
func (a *app) connect(v visit) (connectPage, error) {
	p := connectPage{Commands: release.ConnectCommands(a.Site, "")}
	computers, err := a.Accounts.Credentials(v.Ctx, v.Token, api.ViaDevice)
	if len(computers.Items) > 0 && computers.Items[0].ID != v.Query("known") {
		p.Connected = &computers.Items[0]
	}
	return p, err
}

type pairPage struct {
	api.Pairing
	WrongCode bool
}

// pair shows the computer that a pairing code belongs to, or asks for the code.
func (a *app) pair(v visit) (p pairPage, err error) {
	if v.Query("code") == "" {
		return p, nil
	}
	p.Pairing, err = a.Pairings.Show(v.Ctx, v.Token, v.Query("code"), httpapi.Visitor(v.Request))
	if code := api.CodeOf(err); code == api.CodeNotFound || code == api.CodeInvalid {
		return pairPage{WrongCode: true}, nil
	}
	return p, err
}
