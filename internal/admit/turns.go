package admit

import "time"

// Turns lets requests be decoded a few at a time, in order of arrival. Decoded all at once they
// would finish together, and meanwhile take the processor from the commit that they all wait for.
type Turns struct {
	slots chan struct{}
	// patience keeps a slow request from holding up others, and lets decoding have every processor
	// when it is most of the work.
	patience time.Duration
}

// NewTurns returns turns for that many requests at a time, or for one.
func NewTurns(atOnce int, patience time.Duration) *Turns {
	return &Turns{make(chan struct{}, max(atOnce, 1)), patience}
}

// Take calls decode when it has its turn, or has waited long enough for it.
func (t *Turns) Take(decode func()) {
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-time.After(t.patience):
	}
	decode()
}
