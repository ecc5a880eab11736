package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/shared/account/signin"
	"github.com/errand-relay/errand/shared/account/signin/oidcsignin"
	"github.com/errand-relay/errand/shared/notify/slackapp"
	"github.com/errand-relay/errand/shared/provider"
	"github.com/errand-relay/errand/shared/provider/agentphone"
	"github.com/errand-relay/errand/shared/provider/oidc"
	"github.com/errand-relay/errand/shared/provider/slack"
	"github.com/errand-relay/errand/shared/settings"
)

// These are paths on the relay that the operator gives to outside services.
const (
	slackInstall      = "/auth/slack/install"
	agentPhoneWebhook = "/webhooks/agentphone"
	EmailWebhook      = "/webhooks/email"
)

// madeUpCode is an invalid OAuth code. Trying to exchange it shows whether a provider rejects the client's
// credentials, or only the code.
const madeUpCode = "errand-setup-check"

// Callbacks returns the URLs that providers call on the relay at url, each as a description and the URL.
func Callbacks(url string) [][]string {
	return [][]string{
		{"Google redirect URI", url + oidcsignin.CallbackPath(signin.Google)},
		{"OpenID Connect redirect URI", url + oidcsignin.CallbackPath(signin.OIDC)},
		{"Slack redirect URL", url + slackapp.CallbackPath},
		{"Slack events", url + slack.EventsPath},
		{"Slack interactivity", url + slack.ActionsPath},
		{"AgentPhone webhook", url + agentPhoneWebhook},
	}
}

// guide describes how setup asks for one group of settings, and how it checks them.
type guide struct {
	group settings.Provider
	name  string // what the operator types to choose it, if not the group
	title string
	unset string                  // describes the default settings; if empty, doctor says "not set up"
	asks  []string                // the settings to ask for, without the group's prefix
	how   func(url string) string // returns instructions for getting their values
	// check verifies the settings, and may fill in others that the provider knows. Its error is a *provider.Error if the
	// provider neither accepted nor rejected them.
	check func(ctx context.Context, url string, w *settings.Workspace) (found string, _ error)
}

func (g guide) argument() string { return cmp.Or(g.name, string(g.group)) }

var guides = []guide{
	companyGuide("oidc", "your company's OpenID Connect sign-in",
		"For Okta or Microsoft Entra, errand admin setup okta or entra gives the exact steps. At any provider,\n"+
			"register a confidential web application that uses the authorisation code flow."),
	{
		group: settings.ProviderGoogle, title: "Google sign-in", check: checkGoogle,
		asks: []string{"client_id", "client_secret"},
		how: func(url string) string {
			return "At https://console.cloud.google.com/apis/credentials, create an OAuth client ID of the type\n" +
				"Web application, with this authorised redirect URI:\n  " +
				url + oidcsignin.CallbackPath(signin.Google)
		},
	},
	{
		group: "signin", title: "who may join", check: checkSignIn, unset: "people who have an invitation",
		asks: []string{"first_admin", "allowed_domains"},
		how: func(string) string {
			return "With allowed domains, everyone whose work account is in one can join. Without, people need\n" +
				"an invitation. You need not name a first administrator if you use the link that make deploy or\n" +
				"errand serve printed."
		},
	},
	{
		group: settings.ProviderSlack, title: "Slack", check: checkSlack,
		asks: []string{"client_id", "client_secret", "signing_secret"},
		how: func(url string) string {
			return "Create the app with this link. Its page Basic Information then has the three values.\n  " +
				slackapp.ManifestURL(url)
		},
	},
	{
		group: settings.ProviderAgentPhone, title: "texts through AgentPhone", check: checkAgentPhone,
		asks: []string{"api_key", "webhook_secret", "number_id"},
		how: func(url string) string {
			return "In AgentPhone, attach a number to an agent that does nothing else, and give that agent this webhook,\n" +
				"with a context limit of 0. Texts to US numbers also need 10DLC registration.\n  " + url + agentPhoneWebhook
		},
	},
}

const everyoneShutOut = "signin.allowed_domains turns off passkeys and phones, so nobody can sign in until you " +
	"set up Google or your company's sign-in, or unset it"

// isEveryoneShutOut reports whether members must prove a domain, and there is no provider at which they could.
func isEveryoneShutOut(w *settings.Workspace) bool {
	return len(w.AllowedDomains) > 0 && !w.Has(settings.ProviderGoogle) && w.RequiredIssuer() == ""
}

func checkSignIn(_ context.Context, _ string, w *settings.Workspace) (string, error) {
	if isEveryoneShutOut(w) {
		return "", remark{console.Warning, everyoneShutOut}
	}
	if w.FirstAdmin == "" {
		return "errand admin invite --first-admin prints a link for the first administrator", nil
	}
	return w.FirstAdmin + " becomes an administrator by signing in", nil
}

func checkGoogle(ctx context.Context, url string, w *settings.Workspace) (string, error) {
	if err := w.Require(settings.ProviderGoogle); err != nil {
		return "", err
	}
	_, err := oidc.New(oidcsignin.Config(w, signin.Google, url)).Finish(ctx, madeUpCode, oidc.NewAttempt())
	switch failure := provider.Classify(err); failure.Code {
	case "invalid_grant":
		return "Google has no objection to the client; signing in at " + url + " proves it", nil
	case "invalid_client", "unauthorized_client", "deleted_client":
		return "", fmt.Errorf("google.client_id or google.client_secret is refused (%s): copy both again", failure.Code)
	case "redirect_uri_mismatch":
		return "", errors.New("the Google client lacks the redirect URI " + url + oidcsignin.CallbackPath(signin.Google))
	default:
		return "", failure
	}
}

func checkSlack(ctx context.Context, url string, w *settings.Workspace) (string, error) {
	if err := w.Require(settings.ProviderSlack); err != nil {
		return "", err
	}
	_, err := slackapp.App(w).Install(ctx, madeUpCode, url+slackapp.CallbackPath)
	switch failure := provider.Classify(err); failure.Code {
	case "invalid_code":
		return "Slack has no objection to the app; an administrator installs it at " + url + slackInstall, nil
	case "invalid_client_id", "bad_client_secret":
		return "", fmt.Errorf("slack.client_id or slack.client_secret is refused (%s): copy both again", failure.Code)
	default:
		return "", failure
	}
}

func checkAgentPhone(ctx context.Context, _ string, w *settings.Workspace) (string, error) {
	a := &w.AgentPhone
	if a.APIKey == "" {
		return "", w.Require(settings.ProviderAgentPhone)
	}
	numbers, err := agentphone.New(agentphone.Config{APIKey: a.APIKey.Reveal(), URL: a.URL}).Numbers(ctx)
	if err != nil {
		if code := provider.Classify(err).Code; code == "http_401" || code == "http_403" {
			err = errors.New("agentphone.api_key is refused: copy it again")
		}
		return "", err
	}
	numbers = slices.DeleteFunc(numbers, func(n agentphone.Number) bool { return n.AgentID == "" })
	i := slices.IndexFunc(numbers, func(n agentphone.Number) bool {
		return n.ID == a.NumberID || a.NumberID == "" && len(numbers) == 1
	})
	if i < 0 {
		var choices strings.Builder
		for _, n := range numbers {
			fmt.Fprintf(&choices, "; %s is %s", n.ID, n.Number)
		}
		return "", errors.New("agentphone.number_id must name a number that is attached to an agent" + choices.String())
	}
	a.NumberID, a.AgentID, a.Number = numbers[i].ID, numbers[i].AgentID, numbers[i].Number
	return "texts come from " + a.Number, w.Require(settings.ProviderAgentPhone)
}
