package pages

import (
	"cmp"
	"slices"
	"strings"

	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/notify/destination"
)

type membersPage struct {
	Members    api.Page[api.Member]
	Invitation api.Invitation
}

func (a *app) members(v visit) (p membersPage, err error) {
	err = inParallel(
		func() (err error) { p.Members, err = a.Members.List(v.Ctx, v.Token, v.Query("after")); return err },
		readInto(&p.Invitation, v, a.Members.Invitation),
	)
	return p, err
}

func (a *app) bots(v visit) (api.Page[api.Bot], error) { return a.Members.Bots(v.Ctx, v.Token) }

// settingGroup holds the settings whose names share a prefix, such as "limits.".
type settingGroup struct {
	Title    string
	Settings []api.Setting
}

var groupTitles = map[string]string{
	"controls": "Controls", "signin": "Who can join", "limits": "Limits", "retention": "Retention",
	"live": "Live sessions",
}

// switchLabels describes what turning each on/off setting on does. Other settings use their own description.
var switchLabels = map[string]string{
	"controls.paused":          "Pause all work",
	"controls.require_review":  "Have owners review every reply",
	"controls.forbid_actions":  "Allow only read-only requests",
	"controls.forbid_slack":    "Forbid Slack as a destination",
	"controls.forbid_sms":      "Forbid texts as a destination",
	"controls.forbid_email":    "Forbid email as a destination",
	"controls.forbid_push":     "Forbid browser notifications as a destination",
	"controls.forbid_dont_ask": "Forbid approving with \"don't ask\"",
	"controls.forbid_yolo":     "Forbid the policy mode yolo",
	"controls.forbid_standing": "Forbid standing approvals",
	"controls.require_sandbox": "Allow actions only in a sandbox",
	"signin.open":              "Let anyone join without an invitation, unless domains are set",
	"live.open":                "Let owners open a live session to people who are not signed in",
}

func (a *app) controls(v visit) (groups []settingGroup, _ error) {
	all, err := a.Members.Settings(v.Ctx, v.Token)
	// The controls come first, because an administrator may need them in a hurry.
	groups = []settingGroup{{Title: groupTitles["controls"]}}
	for _, setting := range all.Items {
		setting.About = cmp.Or(switchLabels[setting.Name], setting.About)
		prefix, _, _ := strings.Cut(setting.Name, ".")
		title := cmp.Or(groupTitles[prefix], "Other settings")
		i := slices.IndexFunc(groups, func(g settingGroup) bool { return g.Title == title })
		if i < 0 {
			i = len(groups)
			groups = append(groups, settingGroup{Title: title})
		}
		groups[i].Settings = append(groups[i].Settings, setting)
	}
	return groups, err
}

type providersPage struct {
	Health   api.Page[api.ProviderHealth]
	Slack    api.SlackStatus
	Failures api.Page[destination.MemberFailure]
}

func (a *app) providers(v visit) (p providersPage, err error) {
	err = inParallel(
		readInto(&p.Health, v, a.Destinations.Health),
		readInto(&p.Slack, v, a.slack.Status),
		func() (err error) {
			p.Failures, err = a.Destinations.Failures(v.Ctx, v.Token, v.Query("after"))
			return err
		},
	)
	return p, err
}

func (a *app) usage(v visit) (api.Usage, error) {
	return a.Quotas.Get(v.Ctx, v.Token, v.Query("after"))
}
