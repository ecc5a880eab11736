package dynamo

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/cloud/aws/internal/clientconfig"
	script "github.com/errand-relay/errand/shared/cloud/aws/internal/scripttest"
)

var (
	done       = script.OK("{}")
	busy       = script.Fault(http.StatusBadRequest, "ProvisionedThroughputExceededException")
	inProgress = script.Fault(http.StatusBadRequest, "TransactionInProgressException")
	crashed    = script.Fault(http.StatusInternalServerError, "InternalServerError")
	keyA, keyB = cloud.Key{Partition: "p", Sort: "a"}, cloud.Key{Partition: "p", Sort: "b"}
	twoWrites  = []cloud.Write{{Op: cloud.Put, Key: keyA}, {Op: cloud.Check, Key: keyB}}
)

func cancelled(first, second string) script.Reply {
	return script.Answer(http.StatusBadRequest, fmt.Sprintf(
		`{"__type":"com.amazonaws.dynamodb.v20120810#TransactionCanceledException",`+
			`"CancellationReasons":[{"Code":%q},{"Code":%q}]}`, first, second))
}

func TestCommitIsAConflictOnlyWhenNothingCanHaveBeenWritten(t *testing.T) {
	const committed, conflict, tooBusy, failure = "committed", "conflict", "throttled", "failure"
	for name, c := range map[string]struct {
		replies []script.Reply
		want    string
	}{
		"failed condition":         {[]script.Reply{cancelled("None", "ConditionalCheckFailed")}, conflict},
		"overlapping transaction":  {[]script.Reply{cancelled("TransactionConflict", "None")}, conflict},
		"failed and throttled":     {[]script.Reply{cancelled("ConditionalCheckFailed", "ThrottlingError")}, conflict},
		"throttled, then failed":   {[]script.Reply{busy, cancelled("ConditionalCheckFailed", "None")}, conflict},
		"throttled, then accepted": {[]script.Reply{busy, cancelled("None", "ThrottlingError"), done}, committed},
		"throttled throughout": {
			slices.Repeat([]script.Reply{cancelled("ProvisionedThroughputExceeded", "None")}, clientconfig.Attempts), tooBusy,
		},
		"whole table throttled": {slices.Repeat([]script.Reply{busy}, clientconfig.Attempts), tooBusy},
		"no answer, then throttled": {
			append([]script.Reply{script.Silence}, slices.Repeat([]script.Reply{busy}, clientconfig.Attempts-1)...), failure,
		},
		"invalid item":               {[]script.Reply{cancelled("ConditionalCheckFailed", "ValidationError")}, failure},
		"denied":                     {[]script.Reply{script.Fault(http.StatusBadRequest, "AccessDeniedException")}, failure},
		"no answer, then failed":     {[]script.Reply{script.Silence, cancelled("ConditionalCheckFailed", "None")}, failure},
		"server error, then overlap": {[]script.Reply{crashed, cancelled("TransactionConflict", "None")}, failure},
		"down throughout":            {slices.Repeat([]script.Reply{crashed}, clientconfig.Attempts), failure},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cfg, _ := script.Play(t, c.replies...)
				err := New(cfg, "table").Commit(t.Context(), twoWrites)
				if (err == nil) != (c.want == committed) || errors.Is(err, cloud.ErrConflict) != (c.want == conflict) ||
					errors.Is(err, cloud.ErrThrottled) != (c.want == tooBusy) {
					t.Errorf("got %v, want %s", err, c.want)
				}
			})
		})
	}
}

func TestIsolatedReadSaysWhyItWasCancelled(t *testing.T) {
	for code, want := range map[string]error{
		"TransactionConflict": cloud.ErrConflict, "ThrottlingError": cloud.ErrThrottled,
	} {
		cfg, _ := script.Play(t, cancelled(code, "None"))
		if _, err := New(cfg, "table").GetIsolated(t.Context(), keyA); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", code, err, want)
		}
	}
}

func TestCommitWhoseAnswerIsLostIsRepeatedUnderItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, aws := script.Play(t, script.Silence, script.Broken(syscall.ECONNRESET), inProgress, done)
		if err := New(cfg, "table").Commit(t.Context(), twoWrites[:1]); err != nil {
			t.Fatal(err)
		}
		var first struct{ ClientRequestToken string }
		if err := json.Unmarshal([]byte(aws.Bodies[0]), &first); err != nil || first.ClientRequestToken == "" {
			t.Errorf("the commit has no token: %s", aws.Bodies[0])
		}
		// DynamoDB honours a token only if everything else is the same too.
		for _, body := range aws.Bodies[1:] {
			if body != aws.Bodies[0] {
				t.Errorf("a retry differs:\n%s\n%s", aws.Bodies[0], body)
			}
		}
	})
}

func TestStalledTransactionIsTriedUntilDynamoDBRecoversIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, _ := script.Play(t, script.Broken(syscall.ECONNRESET), inProgress, inProgress, inProgress, inProgress, done)
		began := time.Now()
		if err := New(cfg, "table").Commit(t.Context(), twoWrites); err != nil || time.Since(began) < 5*time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestOnlyAnIdempotentWriteGoesWithoutATransaction(t *testing.T) {
	for _, c := range []struct {
		op     cloud.Op
		expect cloud.Version
		want   string
	}{
		{cloud.Put, 7, "PutItem"}, {cloud.Delete, 7, "DeleteItem"}, {cloud.Delete, cloud.AnyVersion, "DeleteItem"},
		{cloud.Put, cloud.Absent, "TransactWriteItems"}, {cloud.Put, cloud.AnyVersion, "TransactWriteItems"},
		{cloud.Check, 7, "TransactWriteItems"},
	} {
		var target string
		cfg, _ := script.Play(t, func(r *http.Request) (*http.Response, error) {
			target = r.Header.Get("X-Amz-Target")
			return done(r)
		})
		err := New(cfg, "table").Commit(t.Context(), []cloud.Write{{Op: c.op, Key: keyA, Expect: c.expect}})
		if err != nil || target != "DynamoDB_20120810."+c.want {
			t.Errorf("%+v went as %s: %v", c, target, err)
		}
	}
}

func TestPlainWriteIsAConflictOnlyWhenItCannotHaveBeenApplied(t *testing.T) {
	stale := script.Fault(http.StatusBadRequest, "ConditionalCheckFailedException")
	held := script.Fault(http.StatusBadRequest, "TransactionConflictException")
	for name, c := range map[string]struct {
		replies  []script.Reply
		conflict bool
	}{
		"failed condition":       {[]script.Reply{stale}, true},
		"row in a transaction":   {[]script.Reply{busy, held}, true},
		"no answer, then failed": {[]script.Reply{script.Silence, stale}, false},
		"server error, and held": {[]script.Reply{crashed, held}, false},
	} {
		for _, op := range []cloud.Op{cloud.Put, cloud.Delete} {
			synctest.Test(t, func(t *testing.T) {
				cfg, _ := script.Play(t, c.replies...)
				err := New(cfg, "table").Commit(t.Context(), []cloud.Write{{Op: op, Key: keyA, Expect: 7}})
				if err == nil || errors.Is(err, cloud.ErrConflict) != c.conflict {
					t.Errorf("%s: got %v", name, err)
				}
			})
		}
	}
}

func TestPlainPutWhoseAnswerIsLostAcceptsItsOwnVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, aws := script.Play(t, script.Silence, done)
		err := New(cfg, "table").Commit(t.Context(), []cloud.Write{{Op: cloud.Put, Key: keyA, Expect: 7}})
		var first, retry struct {
			ConditionExpression             string
			Item, ExpressionAttributeValues map[string]struct{ N string }
		}
		err = errors.Join(err, json.Unmarshal([]byte(aws.Bodies[0]), &first), json.Unmarshal([]byte(aws.Bodies[1]), &retry))
		if err != nil {
			t.Fatal(err)
		}
		if values := retry.ExpressionAttributeValues; retry.ConditionExpression != "v = :version OR v = :own" ||
			values[":version"].N != "7" || values[":own"] != first.Item["v"] || retry.Item["v"] != first.Item["v"] {
			t.Errorf("the attempts were %q", aws.Bodies)
		}
	})
}

const (
	itemA  = `{"pk":{"S":"p"},"sk":{"S":"a"},"v":{"N":"1"}}`
	itemB  = `{"pk":{"S":"p"},"sk":{"S":"b"},"v":{"N":"2"}}`
	leaveA = `"UnprocessedKeys":{"table":{"Keys":[{"pk":{"S":"p"},"sk":{"S":"a"}}]}}`
)

func TestUnprocessedKeysAreAskedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, aws := script.Play(t, script.OK(`{"Responses":{"table":[`+itemB+`]},`+leaveA+`}`), busy,
			script.OK(`{"Responses":{"table":[`+itemA+`]}}`))
		rows, err := New(cfg, "table").GetMany(t.Context(), []cloud.Key{keyA, keyB}, cloud.Strong)
		if err != nil || rows[0].Version != 1 || rows[1].Version != 2 || strings.Contains(aws.Bodies[2], `"b"`) {
			t.Errorf("got %+v, %v after %q", rows, err, aws.Bodies)
		}
	})
}

func TestKeysLeftOutOfAFullReplyAreAskedForAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		large := `{"pk":{"S":"p"},"sk":{"S":"b"},"v":{"N":"2"},"d":{"B":"` +
			base64.StdEncoding.EncodeToString(make([]byte, 350<<10)) + `"}}`
		another := strings.Replace(large, `"b"`, `"c"`, 1)
		full := script.OK(`{"Responses":{"table":[` + large + "," + another + `]},` + leaveA + `}`)
		cfg, _ := script.Play(t, full, script.OK(`{"Responses":{"table":[`+itemA+`]}}`))
		began := time.Now()
		keys := []cloud.Key{keyA, keyB, {Partition: "p", Sort: "c"}}
		rows, err := New(cfg, "table").GetMany(t.Context(), keys, cloud.Strong)
		if err != nil || rows[0].Version != 1 || time.Since(began) > 0 {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestThousandKeysTakeOneRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(r *http.Request) (*http.Response, error) { time.Sleep(time.Second); return done(r) }
		cfg, _ := script.Play(t, slices.Repeat([]script.Reply{slow}, 10)...)
		keys := make([]cloud.Key, 1000)
		for i := range keys {
			keys[i] = cloud.Key{Partition: "p", Sort: fmt.Sprint(i)}
		}
		began := time.Now()
		_, err := New(cfg, "table").GetMany(t.Context(), keys, cloud.Strong)
		if err != nil || time.Since(began) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestKeyThatIsNeverReadIsNotReportedAbsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, _ := script.Play(t, slices.Repeat([]script.Reply{script.OK("{" + leaveA + "}")}, clientconfig.Attempts)...)
		if rows, err := New(cfg, "table").GetMany(t.Context(), []cloud.Key{keyA}, cloud.Strong); err == nil {
			t.Errorf("got %+v", rows)
		}
	})
}

func TestReadsAreConsistentByDefaultAndAnEmptyPageCanGoOn(t *testing.T) {
	more := script.OK(`{"Items":[],"LastEvaluatedKey":{"pk":{"S":"p"},"sk":{"S":"a"}}}`)
	cfg, aws := script.Play(t, done, done, more, more)
	table := New(cfg, "table")
	_, getErr := table.Get(t.Context(), keyA)
	_, manyErr := table.GetMany(t.Context(), []cloud.Key{keyA}, cloud.Strong)
	ranged, rangeErr := table.Range(t.Context(), cloud.Range{Partition: "p"})
	scanned, scanErr := table.Scan(t.Context(), "")
	if err := errors.Join(getErr, manyErr, rangeErr, scanErr); err != nil || ranged.Next != "a" || scanned.Next == "" {
		t.Errorf("got %+v, %+v, %v", ranged, scanned, err)
	}
	for _, body := range aws.Bodies {
		if !strings.Contains(body, `"ConsistentRead":true`) {
			t.Errorf("this read could be stale: %s", body)
		}
	}
}

func TestReadIsEventuallyConsistentWhenThatIsAskedFor(t *testing.T) {
	cfg, aws := script.Play(t, done, done)
	table := New(cfg, "table")
	_, manyErr := table.GetMany(t.Context(), []cloud.Key{keyA}, cloud.Eventual)
	_, rangeErr := table.Range(t.Context(), cloud.Range{Partition: "p", Consistency: cloud.Eventual})
	if err := errors.Join(manyErr, rangeErr); err != nil {
		t.Fatal(err)
	}
	for _, body := range aws.Bodies {
		if !strings.Contains(body, `"ConsistentRead":false`) {
			t.Errorf("this read costs the full price: %s", body)
		}
	}
}

func TestForeignItemIsNotMistakenForAMissingRow(t *testing.T) {
	cfg, _ := script.Play(t, script.OK(`{"Item":{"pk":{"S":"p"},"sk":{"S":"a"}}}`))
	if row, err := New(cfg, "table").Get(t.Context(), keyA); err == nil {
		t.Errorf("got %+v", row)
	}
}
