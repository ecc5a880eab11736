package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/sync/errgroup"

	"github.com/errand-relay/errand/shared/cloud"
)

// This file supports the operator's commands and the jobs that visit the whole table. No API call uses it.

const (
	sweepConcurrency = 8
	sweepRows        = 30
	// A commit takes no further row once it has this many items or bytes. That leaves room for what the last row's
	// visit usually adds.
	sweepItems = 30
	sweepBytes = cloud.MaxCommitBytes / 2
	// bulkRetryFor is how long DoBulk retries one commit.
	bulkRetryFor = 5 * time.Minute
)

// Raw is a row's value of any type, decrypted but still encoded.
type Raw = cbor.RawMessage

// Scan calls f with each page of the table. The rows are still sealed, and the pages are not a consistent snapshot.
func (s *Store) Scan(ctx context.Context, f func([]cloud.Row) error) error {
	for cursor := ""; ; {
		page, err := s.table.Scan(ctx, cursor)
		if err != nil {
			return err
		}
		if err := f(page.Rows); err != nil {
			return err
		}
		if page.Next == "" {
			return nil
		}
		cursor = page.Next
	}
}

// Sweep calls visit for each row that pick accepts, and commits what visit writes. Several rows share a commit, and
// several commits run concurrently. A row can be visited more than once, as in any transaction that is retried.
func (s *Store) Sweep(ctx context.Context, pick func(cloud.Row) bool, visit func(*Tx, cloud.Key)) error {
	return s.Scan(ctx, func(page []cloud.Row) error { return s.visitPage(ctx, page, pick, visit) })
}

// SweepPage is Sweep for the one page of the table at a cursor. It returns the next page's cursor, or "" at the end.
func (s *Store) SweepPage(
	ctx context.Context, cursor string, pick func(cloud.Row) bool, visit func(*Tx, cloud.Key),
) (next string, _ error) {
	page, err := s.table.Scan(ctx, cursor)
	if err != nil {
		return "", err
	}
	return page.Next, s.visitPage(ctx, page.Rows, pick, visit)
}

func (s *Store) visitPage(
	ctx context.Context, page []cloud.Row, pick func(cloud.Row) bool, visit func(*Tx, cloud.Key),
) error {
	var keys []cloud.Key
	for _, row := range page {
		if pick(row) {
			keys = append(keys, row.Key)
		}
	}
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(sweepConcurrency)
	for some := range slices.Chunk(keys, sweepRows) {
		all.Go(func() error { return s.visitAll(ctx, some, visit) })
	}
	return all.Wait()
}

// visitAll visits the rows in as few commits as they fit in.
func (s *Store) visitAll(ctx context.Context, keys []cloud.Key, visit func(*Tx, cloud.Key)) error {
	for len(keys) > 0 {
		done, most := 0, len(keys)
		err := s.DoBulk(ctx, func(tx *Tx) {
			tx.Prefetch(keys...)
			for done = 0; done < most && !tx.CommitIsFull(); done++ {
				visit(tx, keys[done])
			}
			if tx.CommitItems() > cloud.MaxCommitWrites && done > 1 {
				most = done - 1 // The last row needs too many items to share this commit.
				tx.Restart()
			}
		})
		if err != nil {
			return err
		}
		keys = keys[done:]
	}
	return nil
}

// DoBulk is Do for one of many concurrent commits in a bulk job. It retries for minutes, and after throttling too,
// because such commits can contend for one counter or exceed DynamoDB's throughput: a new table takes 4,000 write units
// a second, and a partition 1,000.
func (s *Store) DoBulk(ctx context.Context, change func(*Tx)) error {
	for deadline := time.Now().Add(bulkRetryFor); ; {
		err := s.Do(ctx, func(tx *Tx) error {
			change(tx)
			return nil
		})
		retryable := errors.Is(err, cloud.ErrConflict) || errors.Is(err, cloud.ErrThrottled)
		if !retryable || time.Now().After(deadline) {
			return err
		}
	}
}

// CommitIsFull reports whether a loop over many rows should stop and leave the rest for another commit.
func (tx *Tx) CommitIsFull() bool {
	size := 0
	for _, e := range tx.order {
		if e.op != 0 {
			size += len(e.Data)
		}
	}
	return tx.CommitItems() >= sweepItems || size >= sweepBytes
}

// DeleteRow deletes a row of any type. It can be passed to Sweep as the visit.
func DeleteRow(tx *Tx, key cloud.Key) { Ref[Raw]{key}.Delete(tx) }

// Decrypt returns a stored row with its Data decrypted. It returns false if the row is missing or has expired.
func (tx *Tx) Decrypt(row cloud.Row) (cloud.Row, bool) {
	var plain Raw
	ok := tx.decode(&entry{Row: row}, &plain)
	row.Data = plain
	return row, ok
}

// RowContains reports whether a scanned row's decrypted value contains text. It also returns true for a row that cannot
// be decrypted, so that the sweep visits the row and reports the error.
func (s *Store) RowContains(ctx context.Context, row cloud.Row, text string) bool {
	opened, err := View(ctx, s, func(tx *Tx) (cloud.Row, error) {
		opened, _ := tx.Decrypt(row)
		return opened, nil
	})
	return err != nil || bytes.Contains(opened.Data, []byte(text))
}

// RowsRead returns the existing rows that the transaction has read so far, still sealed.
func (tx *Tx) RowsRead() (rows []cloud.Row) {
	for _, e := range tx.order {
		if e.Version > cloud.Absent {
			rows = append(rows, e.Row)
		}
	}
	return rows
}
