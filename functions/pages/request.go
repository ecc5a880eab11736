package pages

import (
	"cmp"
	"html/template"

	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/httpapi"
	"github.com/errand-relay/errand/shared/request/approval"
)

type requestPage struct {
	approval.Details
	Timeline []timelineEntry
	Prompts  []api.Prompt
	Replay   api.LiveID // the recording of the run, if it has one that the viewer may see
}

// IsLong reports whether a patch or a list of files may put the owner's buttons many screens down the page.
func (p requestPage) IsLong() bool {
	const manyFiles = 10
	return p.Changes != nil || p.Source != nil && p.Source.Diff || len(p.Inputs)+len(p.Files) > manyFiles
}

func (a *app) request(v visit) (p requestPage, _ error) {
	err := inParallel(
		func() (err error) { p.Details, err = a.Requests.Details(v.Ctx, v.Token, v.RequestID()); return err },
		a.prompts(&p.Prompts, v, v.RequestID(), ""),
		func() error {
			// Most runs have no recording, and the page is complete without the link.
			session, _ := a.Live.Get(v.Ctx, v.Token, api.LiveOfRequest(v.RequestID()))
			p.Replay = session.ID
			return nil
		},
	)
	if err == nil {
		p.Timeline = timeline(p.Details)
	}
	return p, err
}

// prompts returns a function for inParallel that reads the tool prompts waiting for the visitor. A visitor who is not
// signed in has none.
func (a *app) prompts(to *[]api.Prompt, v visit, request api.RequestID, live api.LiveID) func() error {
	return func() error {
		page, err := a.Prompts.List(v.Ctx, v.Token, request, live)
		*to = page.Items
		if api.CodeOf(err) == api.CodeUnauthenticated {
			return nil
		}
		return err
	}
}

// Offers reports whether the viewer can make this decision now.
func (p requestPage) Offers(verdict api.Verdict) bool { return p.Allows[verdict] }

// NextAccess is the access that the form for a follow-up starts with.
func (p requestPage) NextAccess() api.Access {
	if p.Ending == api.EndingAnsweredByHand {
		return p.Asked
	}
	return p.Access
}

// preview is a reply that is being written, and how it will look.
type preview struct {
	Text string `json:"text,omitempty"`
	HTML string `json:"html,omitempty"`
}

// preview renders a reply that the owner has not sent. It stores nothing.
func (a *app) preview(c httpapi.Call, in preview) (preview, error) {
	if _, err := a.Accounts.Me(c.Ctx, c.Token); err != nil {
		return preview{}, err
	}
	rendered, err := renderMarkdown(in.Text)
	plain := `<div class="exact">` + template.HTMLEscapeString(in.Text) + `</div>`
	return preview{HTML: showHiddenCharacters(cmp.Or(string(rendered), plain))}, err
}

// API is the request's path in the JSON API.
func (p requestPage) API() string { return "/v1/requests/" + string(p.ID) }
