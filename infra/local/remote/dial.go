package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/settings"
)

// idleConnections is large enough for parallel calls to reuse their connections.
const idleConnections = 32

// Client gives access to all of a running relay's ports except mail.
type Client struct {
	endpoint endpoint
	http     *http.Transport // a bare transport, so that it follows no redirect and uses no proxy
}

// Dial connects to the relay that has a data folder open.
func Dial(ctx context.Context, dir string) (*Client, error) {
	b := &Client{http: &http.Transport{MaxIdleConnsPerHost: idleConnections}}
	data, err := os.ReadFile(filepath.Join(dir, File))
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(data, &b.endpoint) != nil || b.endpoint.Version != version {
		return nil, errors.New("the errand that holds the data folder is of another version: restart it with this one")
	}
	_, err = table{b}.Identity(ctx)
	return b, err
}

// RemoveEndpoint deletes the File of a relay that has stopped, because another program may be using its address by
// now.
func RemoveEndpoint(dir string) error {
	if err := os.Remove(filepath.Join(dir, File)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Site returns the relay's URLs.
func (b *Client) Site() settings.Site { return b.endpoint.Site }

// Ports returns ports that forward each call to the relay.
func (b *Client) Ports() cloud.Ports {
	return cloud.Ports{Table: table{b}, Blob: blob{b}, Keys: keys{b}, Queue: queue{b}, Push: push{b}}
}

// Drain waits for the calls that the relay has in progress.
func (b *Client) Drain(ctx context.Context) error {
	return errorOnly(b.do(ctx, call{Operation: "drain"}))
}

// Close closes the idle connections.
func (b *Client) Close() error {
	b.http.CloseIdleConnections()
	return nil
}

func (b *Client) do(ctx context.Context, c call) (a answer, _ error) {
	var body bytes.Buffer
	if err := cbor.NewEncoder(&body).Encode(c); err != nil {
		return a, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.endpoint.URL, &body)
	if err != nil {
		return a, err
	}
	request.Header.Set("Authorization", "Bearer "+b.endpoint.Secret)
	response, err := b.http.RoundTrip(request)
	if err != nil {
		return a, fmt.Errorf("the running relay does not answer at %s: %w", b.endpoint.URL, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return a, fmt.Errorf("the running relay answered %s: if it was restarted, run this again", response.Status)
	}
	data, err := io.ReadAll(response.Body) // Reading to the end lets the connection be reused.
	if err == nil {
		err = cbor.Unmarshal(data, &a)
	}
	if err == nil && a.Error != "" {
		err = errorOf(a.Error)
	}
	return a, err
}

func errorOnly(_ answer, err error) error { return err }

type table struct{ *Client }

func (t table) Identity(ctx context.Context) (string, error) {
	a, err := t.do(ctx, call{Operation: "table.identity"})
	return string(a.Data), err
}

func (t table) Get(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	rows, err := t.GetMany(ctx, []cloud.Key{key}, cloud.Strong)
	if err != nil {
		return cloud.Row{}, err
	}
	return rows[0], nil
}

// GetIsolated needs no call of its own, because the table at the other end is the embedded one.
func (t table) GetIsolated(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	return t.Get(ctx, key)
}

func (t table) GetMany(ctx context.Context, keys []cloud.Key, _ cloud.Consistency) ([]cloud.Row, error) {
	a, err := t.do(ctx, call{Operation: "table.get", Keys: keys})
	return a.Page.Rows, err
}

func (t table) Range(ctx context.Context, r cloud.Range) (cloud.Page, error) {
	a, err := t.do(ctx, call{Operation: "table.range", Range: r})
	return a.Page, err
}

func (t table) Scan(ctx context.Context, cursor string) (cloud.Page, error) {
	a, err := t.do(ctx, call{Operation: "table.scan", After: cursor})
	return a.Page, err
}

func (t table) Commit(ctx context.Context, writes []cloud.Write) error {
	return errorOnly(t.do(ctx, call{Operation: "table.commit", Writes: writes}))
}

type blob struct{ *Client }

func (b blob) PresignPut(ctx context.Context, key string, size int64) (cloud.Link, error) {
	a, err := b.do(ctx, call{Operation: "blob.presign-put", Name: key, Size: size})
	return a.Link, err
}

func (b blob) PresignGet(ctx context.Context, key string) (cloud.Link, error) {
	a, err := b.do(ctx, call{Operation: "blob.presign-get", Name: key})
	return a.Link, err
}

func (b blob) Read(ctx context.Context, key string) (io.ReadCloser, error) {
	a, err := b.do(ctx, call{Operation: "blob.read", Name: key})
	return io.NopCloser(bytes.NewReader(a.Data)), err
}

func (b blob) Write(ctx context.Context, key string, data []byte) error {
	return errorOnly(b.do(ctx, call{Operation: "blob.write", Name: key, Data: data}))
}

func (b blob) Create(ctx context.Context, key string, data []byte) error {
	return errorOnly(b.do(ctx, call{Operation: "blob.create", Name: key, Data: data}))
}

func (b blob) List(ctx context.Context, prefix, after string) (cloud.BlobPage, error) {
	a, err := b.do(ctx, call{Operation: "blob.list", Name: prefix, After: after})
	return a.Blobs, err
}

func (b blob) Delete(ctx context.Context, keys []string) error {
	return errorOnly(b.do(ctx, call{Operation: "blob.delete", Names: keys}))
}

type keys struct{ *Client }

func (k keys) Wrap(ctx context.Context, secret []byte, purpose string) ([]byte, error) {
	a, err := k.do(ctx, call{Operation: "keys.wrap", Name: purpose, Data: secret})
	return a.Data, err
}

func (k keys) Unwrap(ctx context.Context, wrapped []byte, purpose string) ([]byte, error) {
	a, err := k.do(ctx, call{Operation: "keys.unwrap", Name: purpose, Data: wrapped})
	return a.Data, err
}

type queue struct{ *Client }

func (q queue) Send(ctx context.Context, name cloud.QueueName, body string, delay time.Duration) error {
	return errorOnly(q.do(ctx, call{Operation: "queue.send", Name: string(name), Data: []byte(body), Delay: delay}))
}

type push struct{ *Client }

func (p push) Send(ctx context.Context, socket cloud.SocketID, message []byte) error {
	return errorOnly(p.do(ctx, call{Operation: "push.send", Name: string(socket), Data: message}))
}

func (p push) Close(ctx context.Context, socket cloud.SocketID) error {
	return errorOnly(p.do(ctx, call{Operation: "push.close", Name: string(socket)}))
}
