package model_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/runtime/model"
)

func TestRetryWaitsAsLongAsTheServerAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limited := &model.Error{Retryable: true, RetryAfter: 30 * time.Second}
		start := time.Now()
		var at []time.Duration
		var told []int
		response, err := model.Retry{OnRetry: func(attempt int, err *model.Error, wait time.Duration) {
			require.Same(t, limited, err)
			require.Equal(t, 30*time.Second, wait)
			told = append(told, attempt)
		}}.Do(t.Context(), func(attempt int) (model.Response, error) {
			if at = append(at, time.Since(start)); attempt < 3 {
				return model.Response{}, limited
			}
			return model.Response{Model: "m"}, nil
		})
		require.NoError(t, err)
		require.Equal(t, "m", response.Model)
		require.Equal(t, []time.Duration{0, 30 * time.Second, time.Minute}, at)
		require.Equal(t, []int{1, 2}, told)
	})
}

func TestRetryGivesUpWithTheLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for failure, want := range map[error]int{
			&model.Error{Retryable: true}:                        4,
			&model.Error{Retryable: true, RetryAfter: time.Hour}: 1,
			&model.Error{Status: 400}:                            1,
			errors.New("over budget"):                            1,
		} {
			calls := 0
			_, err := model.Retry{}.Do(t.Context(), func(int) (model.Response, error) { calls++; return model.Response{}, failure })
			require.Same(t, failure, err)
			require.Equal(t, want, calls)
		}
	})
}

func TestRetryStopsWaitingWhenTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := model.Retry{}.Do(ctx, func(attempt int) (model.Response, error) {
			require.Equal(t, 1, attempt)
			return model.Response{}, &model.Error{Retryable: true, RetryAfter: time.Minute}
		})
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}
