package ledger_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/text"
)

func TestTableHoldsNoTextOrFileNameInTheClear(t *testing.T) {
	t.Parallel()
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		id := check.Must(team.Requests.Ask(t.Context(), team.Asker.Device,
			api.Ask{To: "owner", Text: "private text", Upload: team.Upload(team.Asker, "private.in")}, "private key")).ID
		team.Decide(id, api.Approve)
		_, token := team.Launch()
		team.Reply(id, token, api.Result{Reply: "private reply", Upload: team.Upload(team.Owner, "private.out")})
		for _, row := range team.Rows() {
			if bytes.Contains(append(row.Data, row.Partition+row.Sort...), []byte("private")) {
				t.Errorf("%v is readable", row.Key)
			}
			if row.Sort == "head" && len(row.Data)+len(row.Partition) > 900 {
				t.Errorf("the row that every step writes has %d bytes", len(row.Data))
			}
		}
	})
}

func TestRowCopiedFromAnotherRequestDoesNotOpen(t *testing.T) {
	t.Parallel()
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		approved, pending := team.Approved(api.Action), team.Ask(api.Action)
		head := func(id api.RequestID) cloud.Key { return cloud.Key{Partition: "request#" + string(id), Sort: "head"} }
		stolen := check.Must(team.Ports.Table.Get(t.Context(), head(approved)))
		check.NoError(t, team.Ports.Table.Commit(t.Context(),
			[]cloud.Write{{Op: cloud.Put, Key: head(pending), Expect: cloud.AnyVersion, Data: stolen.Data}}))
		if r, err := team.Requests.Get(t.Context(), team.Asker.Device, pending); err == nil ||
			!strings.Contains(err.Error(), "changed or moved") {
			t.Fatalf("read %+v, %v", r, err)
		}
	})
}

func TestLargestTextsAndManifestFitAndOneMoreIsRefused(t *testing.T) {
	t.Parallel()
	relaytest.Simulate(t, func(t *testing.T, team *relaytest.ServiceTeam) {
		longest := strings.Repeat("\x01", api.MaxRequestTextBytes)
		p := check.Refused(t, api.CodeTooLarge, check.ErrorOf(team.TryAsk(api.Ask{To: "owner", Text: longest + "x"})))
		if !strings.Contains(p.Detail, "64 KiB") {
			t.Errorf("the limit is not named: %s", p.Detail)
		}
		id := check.Must(team.TryAsk(api.Ask{To: "owner", Text: longest})).ID
		team.Decide(id, api.Approve)
		_, token := team.Launch()
		names := make([]string, api.MaxFilesPerRequest)
		for i := range names {
			names[i] = fmt.Sprintf("%0*d", text.MaxFileNameBytes, i)
		}
		check.Refused(t, api.CodeTooLarge, check.ErrorOf(team.Files.Begin(t.Context(), team.Owner.Device,
			api.NewUpload{Files: make([]api.NewFile, len(names)+1)}, "")))
		reply := strings.Repeat("\x01", api.MaxReplyTextBytes)
		check.Refused(t, api.CodeTooLarge, check.ErrorOf(team.Work.Result(t.Context(), team.Owner.Device, id,
			api.Result{Lease: token, Outcome: api.OutcomeReplied, Reply: reply + "x"})))
		team.Reply(id, token, api.Result{Reply: reply, Upload: team.Upload(team.Owner, names...)})
		if r := team.WantState(id, api.Completed); r.Reply != reply || len(r.Files) != len(names) {
			t.Fatalf("got %d bytes and %d files", len(r.Reply), len(r.Files))
		}
	})
}
