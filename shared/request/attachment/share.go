package attachment

import (
	"slices"

	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/request"
	"github.com/errand-relay/errand/shared/store"
)

// When several people are asked at once, or a request is repeated, the requests share one upload. It counts once
// against its uploader's quotas: as unapproved until none of them is pending, and as stored until all have been erased.

// maxSharing is how many requests can have one upload. Its row lists them all.
const maxSharing = 100

// Share attaches a request's input files to a further, new request of the same asker's.
func Share(tx *store.Tx, set request.Files, with api.RequestID) error {
	for _, part := range set.Parts {
		u := uploadRow(part.Upload).Get(tx)
		switch {
		case u == nil:
			return errNoUpload
		case 1+len(u.SharedWith) >= maxSharing:
			return api.Errorf(api.CodeQuota, "%d requests can share the same files. Attach them again.", maxSharing)
		case u.Accepted:
			u.Accepted = false
			addUsage(tx, u.Uploader, usage{Unaccepted: u.Bytes})
		case len(u.Pending) == 0:
			u.Pending = []api.RequestID{u.Request}
		}
		u.SharedWith, u.Pending = append(u.SharedWith, with), append(u.Pending, with)
		uploadRow(part.Upload).Put(tx, u)
	}
	return nil
}

// AcceptInputs is Accept for the input files of a request that is no longer pending.
func AcceptInputs(tx *store.Tx, set request.Files, of api.RequestID) {
	for _, part := range set.Parts {
		u := uploadRow(part.Upload).Get(tx)
		if u != nil && slices.Contains(u.Pending, of) {
			u.Pending = without(u.Pending, of)
			uploadRow(part.Upload).Put(tx, u)
		}
		if u != nil && len(u.Pending) > 0 {
			return
		}
	}
	Accept(tx, set)
}

// Release detaches an upload from a request that is being erased, and discards it unless another request has it too.
func (s *Service) Release(tx *store.Tx, id api.UploadID, from api.RequestID) {
	u := uploadRow(id).Get(tx)
	if u == nil {
		return
	}
	rest := without(u.requests(), from)
	if len(rest) == 0 {
		s.Discard(tx, id)
		return
	}
	u.Request, u.SharedWith = rest[0], rest[1:]
	uploadRow(id).Put(tx, u)
}

// Relink corrects the lists of requests in the uploads of a restored request's input files. A backup copies each
// request at a different moment, so a list can lack a request that has the upload, or name one that was not restored.
// The function exists reports whether another request was restored with its content.
func Relink(tx *store.Tx, set request.Files, of api.RequestID, exists func(api.RequestID) bool) {
	for _, part := range set.Parts {
		u := uploadRow(part.Upload).Peek(tx)
		if u == nil {
			continue
		}
		actual := slices.DeleteFunc(u.requests(), func(id api.RequestID) bool { return id != of && !exists(id) })
		if !slices.Contains(actual, of) {
			actual = append(actual, of)
		}
		if !slices.Equal(actual, u.requests()) {
			u.Request, u.SharedWith = actual[0], actual[1:]
			uploadRow(part.Upload).Put(tx, u)
		}
	}
}

// requests returns a new list of all the requests that have an attached upload.
func (u *upload) requests() []api.RequestID {
	return append([]api.RequestID{u.Request}, u.SharedWith...)
}

func without(ids []api.RequestID, id api.RequestID) []api.RequestID {
	return slices.DeleteFunc(ids, func(other api.RequestID) bool { return other == id })
}
