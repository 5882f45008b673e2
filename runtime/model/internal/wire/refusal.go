package wire

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/model"
)

// refusal reads a response whose status is not 200.
func refusal(response *http.Response) *model.Error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status is enough if this fails.
	failure := describe(string(body))
	failure.Status = response.StatusCode
	failure.Message = cmp.Or(failure.Message, http.StatusText(failure.Status), "the request was refused")
	failure.RetryAfter = retryAfter(response.Header)
	// An empty account is also a 429, and waiting does not refill it.
	broke := failure.Code == "insufficient_quota" || strings.HasSuffix(failure.Code, "spend_limit_reached")
	failure.Retryable = RetryableStatus(failure.Status) && !broke && response.Header.Get("X-Should-Retry") != "false"
	return failure
}

// RetryableStatus reports whether the same request may succeed later.
func RetryableStatus(status int) bool {
	return status >= 500 && status != http.StatusNotImplemented ||
		slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, status)
}

// StreamError reads an error that came inside a stream. The request had been accepted, so the
// fault is the server's unless it says otherwise.
func StreamError(data string) *model.Error {
	failure := describe(data)
	failure.Message = cmp.Or(failure.Message, "the server reported an error in the stream")
	failure.Retryable = gjson.Get(data, "error.type").Str != "invalid_request_error"
	return failure
}

// describe reads the error bodies of both APIs, and the flatter ones of compatible servers.
func describe(body string) *model.Error {
	first := func(paths ...string) string {
		for _, path := range paths {
			if text := gjson.Get(body, path).Str; text != "" {
				return text
			}
		}
		return ""
	}
	return &model.Error{
		Code:    first("error.details.error_code", "error.code", "error.type"),
		Message: first("error.message", "error", "message", "detail"),
	}
}

func retryAfter(header http.Header) time.Duration {
	if wait, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil {
		return max(wait, 0)
	}
	if wait, err := time.ParseDuration(header.Get("Retry-After") + "s"); err == nil {
		return max(wait, 0)
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
