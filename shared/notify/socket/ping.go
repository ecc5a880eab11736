package socket

import (
	"context"

	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/outbox"
)

// WorkFinder tells the hub whether a worker's claim would find anything.
type WorkFinder interface {
	Waiting(*store.Tx, account.Caller) bool
}

// SetWorkFinder lets workers' pings check for work. Call it before using the hub.
func (h *Hub) SetWorkFinder(work WorkFinder) { h.work = work }

func (h *Hub) answerPing(ctx context.Context, socket cloud.SocketID, ping api.SocketMessage) (err error) {
	if !ping.Quiet {
		err = h.send(ctx, socket, api.SocketMessage{Type: api.MessagePong})
	}
	if err != nil || !ping.Round {
		return err
	}
	due, err := store.Update(ctx, h.store, func(tx *store.Tx) (*Wake, error) { return h.checkIn(tx, socket) })
	if due == nil {
		return err
	}
	return h.wakeNow(ctx, *due, outbox.Attempt{})
}

// checkIn records that a worker is online. It returns a wake-up if the worker should claim, as it should after a lost
// wake-up or a new release. Doing this on a ping, which an idle worker sends anyway, saves it an HTTP call.
func (h *Hub) checkIn(tx *store.Tx, socket cloud.SocketID) (due *Wake, _ error) {
	// Pings are an idle team's main cost, and need neither fresh rows nor checks. Presence grants nothing, new work has
	// its own wake-up, and the credential is verified again for a wake-up and for the claim that follows.
	tx.AllowStaleReads()
	defer tx.DropChecks()
	s := socketRow(socket).Peek(tx)
	if s == nil || !s.isWorker() {
		return nil, account.ErrUnauthenticated
	}
	c, err := s.Verify(tx)
	if err != nil {
		return nil, err
	}
	account.WorkerSeen(tx, c)
	if h.work.Waiting(tx, c) || s.Release != tx.Settings.Release {
		due = &Wake{Account: c.ID, Topics: []api.Topic{s.Topic}}
	}
	return due, nil
}
