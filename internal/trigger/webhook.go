package trigger

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/swarmkit/swarmkit/internal/api"
)

// HookPrefix starts the path of every webhook.
const HookPrefix = "/hooks/"

func (s *Set) mountWebhook(t *trigger) error {
	secret, err := s.ws.Secret(t.Webhook.SecretRef)
	if err != nil {
		return err
	} else if secret == "" {
		return errors.New("its secret is empty")
	}
	standard, err := webhooks.NewWebhookRaw([]byte(secret))
	if strings.HasPrefix(secret, "whsec_") {
		standard, err = webhooks.NewWebhook(secret)
	}
	if err != nil {
		return errors.New("its secret starts with whsec_, but the rest is not base64")
	}
	s.API.HandleFunc("POST "+HookPrefix+t.ID, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute)) // not every listener can
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxInput))
		if err != nil {
			api.WriteError(w, api.Errorf(http.StatusRequestEntityTooLarge, "the body was cut off, or is larger than %d MiB", MaxInput>>20))
			return
		}
		// The key of a firing is made of what is signed, so that a replay cannot change it.
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		key := "sha256=" + hex.EncodeToString(mac.Sum(nil))
		if standard.Verify(body, r.Header) == nil {
			key = "id=" + r.Header.Get("Webhook-Id")
		} else if !hmac.Equal([]byte(r.Header.Get("X-Hub-Signature-256")), []byte(key)) {
			api.WriteError(w, api.Errorf(http.StatusUnauthorized, "the signature is missing, wrong or too old"))
			return
		}
		if r.Header.Get("X-GitHub-Event") == "ping" {
			return
		}
		// A sender that gives up early sends again, and must then find its run.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 2*time.Minute)
		defer cancel()
		fired, err := s.Fire(ctx, "webhook", Firing{ID: t.ID, Input: string(body), Key: key})
		if api.HasStatus(err, http.StatusTooManyRequests) {
			w.Header().Set("Retry-After", "30")
		} else if err != nil {
			err = errors.New("the run did not start; the server's log says why")
		}
		if err != nil {
			api.WriteError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusAccepted)
		_ = json.NewEncoder(w).Encode(fired) // the sender has gone
	})
	return nil
}
