package remote

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/fxamacker/cbor/v2"

	"github.com/errand-relay/errand/infra/local"
	"github.com/errand-relay/errand/shared/cloud"
)

// Serve exposes a relay's ports on its Dev routes, and writes File into its data folder.
func Serve(runner *local.Runner, dir string) error {
	o := endpoint{Version: version, Site: runner.Site, URL: runner.DevURL + path, Secret: rand.Text()}
	runner.Dev.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+o.Secret)) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		var c call
		if err := cbor.NewDecoder(r.Body).Decode(&c); err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		a, err := c.execute(r.Context(), runner)
		if err != nil {
			a = answer{Error: errorText(err)}
		}
		_ = cbor.NewEncoder(w).Encode(a) // An error means that the caller has disconnected.
	})
	data, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, File), data, 0o600)
}

func (c call) execute(ctx context.Context, runner *local.Runner) (a answer, err error) {
	p := runner.Ports
	switch c.Operation {
	case "drain":
		err = runner.Drain(ctx)
	case "table.identity":
		var identity string
		identity, err = p.Table.Identity(ctx)
		a.Data = []byte(identity)
	case "table.get":
		a.Page.Rows, err = p.Table.GetMany(ctx, c.Keys, cloud.Strong)
	case "table.range":
		a.Page, err = p.Table.Range(ctx, c.Range)
	case "table.scan":
		a.Page, err = p.Table.Scan(ctx, c.After)
	case "table.commit":
		err = p.Table.Commit(ctx, c.Writes)
	case "blob.presign-put":
		a.Link, err = p.Blob.PresignPut(ctx, c.Name, c.Size)
	case "blob.presign-get":
		a.Link, err = p.Blob.PresignGet(ctx, c.Name)
	case "blob.read":
		a.Data, err = readBlob(ctx, p.Blob, c.Name)
	case "blob.write":
		err = p.Blob.Write(ctx, c.Name, c.Data)
	case "blob.create":
		err = p.Blob.Create(ctx, c.Name, c.Data)
	case "blob.list":
		a.Blobs, err = p.Blob.List(ctx, c.Name, c.After)
	case "blob.delete":
		err = p.Blob.Delete(ctx, c.Names)
	case "keys.wrap":
		a.Data, err = p.Keys.Wrap(ctx, c.Data, c.Name)
	case "keys.unwrap":
		a.Data, err = p.Keys.Unwrap(ctx, c.Data, c.Name)
	case "queue.send":
		err = p.Queue.Send(ctx, cloud.QueueName(c.Name), string(c.Data), c.Delay)
	case "push.send":
		err = p.Push.Send(ctx, cloud.SocketID(c.Name), c.Data)
	case "push.close":
		err = p.Push.Close(ctx, cloud.SocketID(c.Name))
	default:
		err = fmt.Errorf("the running relay has no operation %q: restart it with this errand", c.Operation)
	}
	return a, err
}

func readBlob(ctx context.Context, blob cloud.Blob, key string) ([]byte, error) {
	content, err := blob.Read(ctx, key)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
