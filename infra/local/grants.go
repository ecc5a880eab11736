package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/errand-relay/errand/infra"
	"github.com/errand-relay/errand/shared/cloud"
)

// ErrNotGranted is returned for a call that the topology does not grant, which IAM would deny.
var ErrNotGranted = errors.New("not granted")

// role emulates one function's IAM role. It checks each call against the grants before passing it to the real port.
type role struct {
	fn    infra.Function
	ports cloud.Ports
	// refused is called for each refusal, because a service may legitimately ignore the error from a push or send.
	refused func(error)
}

// granted returns the ports as the function would have them on AWS. A port on which it has no grant is nil.
func (r *role) granted() (p cloud.Ports) {
	if r.fn.UsesPort(infra.PortTable) {
		p.Table = roleTable{r}
	}
	if r.fn.UsesPort(infra.PortBlob) {
		p.Blob = roleBlob{r}
	}
	if r.fn.UsesPort(infra.PortQueue) {
		p.Queue = roleQueue{r}
	}
	if r.fn.UsesPort(infra.PortKeys) {
		p.Keys = roleKeys{r}
	}
	if r.fn.UsesPort(infra.PortPush) {
		p.Push = rolePush{r}
	}
	if r.fn.UsesPort(infra.PortMail) {
		p.Mail = roleMail{r}
	}
	if r.fn.HasGrant(infra.ReleasesPresignGet) {
		p.Releases = r.ports.Releases
	}
	if r.fn.HasGrant(infra.InboxTake) {
		p.Inbox = r.ports.Inbox
	}
	return p
}

func (r *role) need(grant infra.Grant) error {
	if r.fn.HasGrant(grant) {
		return nil
	}
	return r.refuse(string(grant))
}

func (r *role) refuse(what string) error {
	err := fmt.Errorf("%w: function %s needs %s in infra/topology.go", ErrNotGranted, r.fn.Name, what)
	r.refused(err)
	return err
}

type roleTable struct{ *role }

func (r roleTable) Identity(ctx context.Context) (string, error) {
	if err := r.need(infra.TableRead); err != nil {
		return "", err
	}
	return r.ports.Table.Identity(ctx)
}

func (r roleTable) Get(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	if err := r.need(infra.TableRead); err != nil {
		return cloud.Row{}, err
	}
	return r.ports.Table.Get(ctx, key)
}

func (r roleTable) GetIsolated(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	if err := r.need(infra.TableRead); err != nil {
		return cloud.Row{}, err
	}
	return r.ports.Table.GetIsolated(ctx, key)
}

func (r roleTable) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	if err := r.need(infra.TableRead); err != nil {
		return nil, err
	}
	return r.ports.Table.GetMany(ctx, keys, c)
}

func (r roleTable) Range(ctx context.Context, rows cloud.Range) (cloud.Page, error) {
	if err := r.need(infra.TableRead); err != nil {
		return cloud.Page{}, err
	}
	return r.ports.Table.Range(ctx, rows)
}

func (r roleTable) Scan(ctx context.Context, cursor string) (cloud.Page, error) {
	if err := r.need(infra.TableScan); err != nil {
		return cloud.Page{}, err
	}
	return r.ports.Table.Scan(ctx, cursor)
}

func (r roleTable) Commit(ctx context.Context, writes []cloud.Write) error {
	if err := r.need(infra.TableWrite); err != nil {
		return err
	}
	return r.ports.Table.Commit(ctx, writes)
}

type roleBlob struct{ *role }

func (r roleBlob) PresignPut(ctx context.Context, key string, size int64) (cloud.Link, error) {
	if err := r.need(infra.BlobPresignPut); err != nil {
		return cloud.Link{}, err
	}
	return r.ports.Blob.PresignPut(ctx, key, size)
}

func (r roleBlob) PresignGet(ctx context.Context, key string) (cloud.Link, error) {
	if err := r.need(infra.BlobPresignGet); err != nil {
		return cloud.Link{}, err
	}
	return r.ports.Blob.PresignGet(ctx, key)
}

func (r roleBlob) Read(ctx context.Context, key string) (io.ReadCloser, error) {
	if err := r.need(infra.BlobRead); err != nil {
		return nil, err
	}
	return r.ports.Blob.Read(ctx, key)
}

func (r roleBlob) Write(ctx context.Context, key string, data []byte) error {
	if err := r.need(infra.BlobWrite); err != nil {
		return err
	}
	return r.ports.Blob.Write(ctx, key, data)
}

func (r roleBlob) Create(ctx context.Context, key string, data []byte) error {
	if err := r.need(infra.BlobWrite); err != nil {
		return err
	}
	return r.ports.Blob.Create(ctx, key, data)
}

func (r roleBlob) List(ctx context.Context, prefix, after string) (cloud.BlobPage, error) {
	if err := r.need(infra.BlobList); err != nil {
		return cloud.BlobPage{}, err
	}
	return r.ports.Blob.List(ctx, prefix, after)
}

func (r roleBlob) Delete(ctx context.Context, keys []string) error {
	if err := r.need(infra.BlobDelete); err != nil {
		return err
	}
	return r.ports.Blob.Delete(ctx, keys)
}

type roleQueue struct{ *role }

func (r roleQueue) Send(ctx context.Context, queue cloud.QueueName, body string, delay time.Duration) error {
	if !slices.Contains(r.fn.Sends, queue) {
		return r.refuse("queue " + string(queue))
	}
	return r.ports.Queue.Send(ctx, queue, body, delay)
}

type roleKeys struct{ *role }

func (r roleKeys) Wrap(ctx context.Context, secret []byte, purpose string) ([]byte, error) {
	if err := r.need(infra.KeysWrap); err != nil {
		return nil, err
	}
	return r.ports.Keys.Wrap(ctx, secret, purpose)
}

func (r roleKeys) Unwrap(ctx context.Context, wrapped []byte, purpose string) ([]byte, error) {
	if err := r.need(infra.KeysUnwrap); err != nil {
		return nil, err
	}
	return r.ports.Keys.Unwrap(ctx, wrapped, purpose)
}

type rolePush struct{ *role }

func (r rolePush) Send(ctx context.Context, socket cloud.SocketID, message []byte) error {
	if err := r.need(infra.PushSend); err != nil {
		return err
	}
	return r.ports.Push.Send(ctx, socket, message)
}

func (r rolePush) Close(ctx context.Context, socket cloud.SocketID) error {
	if err := r.need(infra.PushClose); err != nil {
		return err
	}
	return r.ports.Push.Close(ctx, socket)
}

type roleMail struct{ *role }

func (r roleMail) Send(ctx context.Context, from, to string, raw []byte) error {
	if err := r.need(infra.MailSend); err != nil {
		return err
	}
	return r.ports.Mail.Send(ctx, from, to, raw)
}
