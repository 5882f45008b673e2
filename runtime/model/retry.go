package model

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Retry repeats a call while it fails with a retryable [*Error]. The zero value is ready to use.
type Retry struct {
	// Attempts is the most calls to make. The default is 4.
	Attempts int
	// Wait is the first pause, 1s by default. It doubles, with jitter, and is never less than the
	// server's Retry-After.
	Wait time.Duration
	// MaxWait is the longest pause, 2m by default. A server that asks for more is not tried again.
	MaxWait time.Duration
	// OnRetry, if set, is told of a failed attempt before the pause that follows it.
	OnRetry func(attempt int, err *Error, wait time.Duration)
}

// Do runs call for attempts 1, 2 and so on, and returns the last result, or the context's cause if
// it ends first. The caller makes each request, and so can record it.
func (r Retry) Do(ctx context.Context, call func(attempt int) (Response, error)) (Response, error) {
	s := &schedule{Retry: r, ExponentialBackOff: backoff.NewExponentialBackOff()}
	s.Attempts, s.Multiplier = cmp.Or(r.Attempts, 4), 2
	s.InitialInterval, s.MaxInterval = cmp.Or(r.Wait, time.Second), cmp.Or(r.MaxWait, 2*time.Minute)
	last, err := backoff.Retry(ctx, func() (Response, error) {
		s.attempt++
		response, err := call(s.attempt)
		s.failure, _ = errors.AsType[*Error](err)
		if err != nil && s.spent() {
			err = backoff.Permanent(err)
		}
		return response, err
	}, backoff.WithBackOff(s), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(_ error, wait time.Duration) {
		if r.OnRetry != nil {
			r.OnRetry(s.attempt, s.failure, wait)
		}
	}))
	return last, backoff.LastError(err)
}

// schedule is exponential back-off that also heeds the latest failure.
type schedule struct {
	Retry
	*backoff.ExponentialBackOff
	attempt int
	failure *Error
}

func (s *schedule) spent() bool {
	return s.failure == nil || !s.failure.Retryable || s.attempt >= s.Attempts || s.failure.RetryAfter > s.MaxInterval
}

func (s *schedule) NextBackOff() time.Duration {
	return max(min(s.ExponentialBackOff.NextBackOff(), s.MaxInterval), s.failure.RetryAfter)
}
