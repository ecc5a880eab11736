package simulation

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"time"

	agentsfn "github.com/errand-relay/errand/functions/agents"
	emailfn "github.com/errand-relay/errand/functions/email"
	filesfn "github.com/errand-relay/errand/functions/files"
	livefn "github.com/errand-relay/errand/functions/live"
	peoplefn "github.com/errand-relay/errand/functions/people"
	promptsfn "github.com/errand-relay/errand/functions/prompts"
	requestsfn "github.com/errand-relay/errand/functions/requests"
	slackfn "github.com/errand-relay/errand/functions/slack"
	smsfn "github.com/errand-relay/errand/functions/sms"
	socketfn "github.com/errand-relay/errand/functions/socket"
	workfn "github.com/errand-relay/errand/functions/work"
	"github.com/errand-relay/errand/infra"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/simulation/invariant"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/httpapi"
	"github.com/errand-relay/errand/shared/provider/fakeprovider"
	"github.com/errand-relay/errand/shared/provider/webpush/fakepush"
	"github.com/errand-relay/errand/shared/relay"
)

// These hosts are never looked up or dialled. Calls to them are handled in memory.
const (
	relayHost  = "relay.example"
	socketHost = "socket.example"
	blobHost   = "blobs.example"
	slackHost  = "slack.example"
	phoneHost  = "phone.example"
	devinHost  = "devin.example"
)

// functions are the Lambda functions that webhooks and the real worker call over HTTP.
var functions = map[string]func(*relay.Relay) *httpapi.Mux{
	"agents": agentsfn.New, "email": emailfn.New, "files": filesfn.New, "live": livefn.New, "people": peoplefn.New,
	"prompts": promptsfn.New, "requests": requestsfn.New, "slack": slackfn.New, "sms": smsfn.New, "socket": socketfn.New,
	"work": workfn.New,
}

// instance identifies one function's handler, which is built once for each set of services.
type instance struct {
	services *relay.Relay
	name     string
}

// serve passes a call to the function that the topology routes it to.
func (w *world) serve(ctx context.Context, r *relay.Relay, req *http.Request, body []byte) *http.Response {
	fn, _, _ := infra.MatchRoute(req.URL.Path)
	at := instance{r, fn.Name}
	if w.routes[at] == nil {
		w.routes[at] = functions[fn.Name](r)
	}
	return exchange(w.routes[at], req.WithContext(ctx), body)
}

func exchange(h http.Handler, req *http.Request, body []byte) *http.Response {
	answer := httptest.NewRecorder()
	received := req.Clone(req.Context())
	received.Body = io.NopCloser(bytes.NewReader(body))
	h.ServeHTTP(answer, received)
	return answer.Result()
}

func bodyOf(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	defer req.Body.Close()
	return io.ReadAll(req.Body)
}

var errGivenUp = api.Errorf(api.CodeNotFound, "A restore outlasts a provider's retries.")

// deliver makes a provider's call to a webhook, and signs it again at each retry. It reports whether the relay
// acknowledged the call.
func (w *world) deliver(path string, sign func() fakeprovider.Webhook) bool {
	to := w.deployment
	_, err := call(w, nil, func(ctx context.Context, r *relay.Relay, _ account.Proof) (none struct{}, _ error) {
		if !to.serving() {
			return none, errGivenUp
		}
		hook := sign()
		answer := w.serve(ctx, r, check.Must(hook.Request(ctx, "https://"+relayHost+path)), hook.Body)
		defer answer.Body.Close()
		if answer.StatusCode >= http.StatusInternalServerError {
			return none, errPort
		}
		if answer.StatusCode != http.StatusOK {
			w.violation(invariant.Durable, "%s refused a genuine call: %s", path, check.Must(io.ReadAll(answer.Body)))
		}
		return none, nil
	})
	return err == nil
}

// internet carries the relay's HTTP calls to the fake providers, and injects their faults.
type internet struct{ *world }

func (n internet) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := bodyOf(req)
	if err != nil {
		return nil, err
	}
	ctx := req.Context()
	in := invocationOf(req.Context())
	if in == nil {
		return n.callProvider(req, body), nil
	}
	defer n.fence()
	if err := in.deployment.enterPort(ctx, "call "+req.URL.String()); err != nil {
		return nil, err
	}
	switch {
	case n.injects(providerBusy, 0.08):
		return errorResponse(pick(n.world, http.StatusTooManyRequests, http.StatusServiceUnavailable)), nil
	case n.injects(providerFinal, 0.01):
		n.logf("%s is refused", req.URL)
		form, _ := url.ParseQuery(req.URL.RawQuery + "&" + string(body)) // Only Slack's calls are forms.
		n.refusedIn[form.Get("channel")] = true
		return errorResponse(http.StatusBadRequest), nil
	}
	answer := n.callProvider(req, body)
	if err := n.providerReturns(ctx, req.URL.String()); err != nil {
		return nil, err
	}
	return answer, nil
}

// providerReturns models the way back from a provider that has done what it was asked: the answer may be slow or lost.
func (w *world) providerReturns(ctx context.Context, call string) error {
	in := invocationOf(ctx)
	if w.injects(providerSlow, 0.1) {
		w.sleep(w.upTo(15 * time.Second))
	}
	err := in.deployment.enterPort(ctx, "answer "+call)
	if err == nil && w.injects(providerErrsAfterActing, 0.08) {
		err = errPort
	}
	return err
}

func errorResponse(status int) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {"2"}}, Body: http.NoBody}
}

// callProvider has a fake provider answer a call, and delivers to people whatever that call sent them.
func (w *world) callProvider(req *http.Request, body []byte) *http.Response {
	in := invocationOf(req.Context())
	switch req.URL.Host {
	case slackHost:
		defer watchLog(&w.slack.Sent, in, w.onSlackMessage)()
		return exchange(w.slack.Handler, req, body)
	case phoneHost:
		defer watchLog(&w.phone.Sent, in, w.onText)()
		return exchange(w.phone.Handler, req, body)
	case fakepush.Host:
		defer watchLog(&w.pushService.Received, in, w.onPush)()
		return exchange(&w.pushService, req, body)
	case devinHost:
		defer watchLog(&w.devin.Launches, in, w.onDevinLaunch)()
		return exchange(w.devin.Handler, req, body)
	}
	panic("the relay called " + req.URL.Host)
}

// watchLog returns a function that passes to see each entry that the log has gained since watchLog was called.
func watchLog[T any](log *fakeprovider.Log[T], in *invocation, see func(*invocation, T)) func() {
	known := len(log.All())
	return func() {
		for _, entry := range log.All()[known:] {
			see(in, entry)
		}
	}
}
