package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"
)

// A redirect would turn the POST into a GET, whose success would lose the notification.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// errorCode matches a body such as Slack's "channel_not_found". Any other may quote the secret URL.
var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

// CheckURL returns an error, which does not quote it, unless address is an HTTP URL.
func CheckURL(key, address string) error {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return fmt.Errorf("%s must give a URL that starts with https:// or http://", key)
	}
	return nil
}

// PostJSON sends a body, and returns an error such as a [Notifier] should. It never holds the URL.
func PostJSON(ctx context.Context, address string, body []byte, header http.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "swarmkit")
	maps.Copy(request.Header, header)
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // the status decides
	if response.StatusCode/100 == 2 {
		return nil
	}
	if err = fmt.Errorf("the receiver answered %d", response.StatusCode); errorCode.Match(answer) {
		err = fmt.Errorf("%w %s", err, answer)
	}
	switch status := response.StatusCode; {
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %w", ErrUnacceptable, err)
	case response.Header.Get("Retry-After") != "":
		return &LaterError{err, retryAfter(response.Header.Get("Retry-After"))}
	case status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout:
		return &LaterError{err, 30 * time.Second} // someone has to mend the address or the key
	}
	return err
}

func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	at, _ := http.ParseTime(value) // what cannot be read lies in the past
	return max(time.Until(at), 0)
}
