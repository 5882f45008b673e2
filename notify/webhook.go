package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// webhook posts the notification as JSON.
type webhook struct{ url, signingKey, token string }

func newWebhook(s Settings) (_ Notifier, err error) {
	var config struct {
		URL       string `yaml:"url"`
		URLRef    string `yaml:"url_ref"`
		SecretRef string `yaml:"secret_ref"`
		TokenRef  string `yaml:"token_ref"`
	}
	if err := s.Config.Decode(&config); err != nil {
		return nil, err
	}
	if (config.URL == "") == (config.URLRef == "") {
		return nil, errors.New("give either url or url_ref")
	} else if strings.ContainsAny(config.URL, "@?") {
		return nil, errors.New("a url with a password or a query may hold a secret: give it by url_ref")
	}
	w := &webhook{url: config.URL}
	for _, secret := range []struct {
		key, ref string
		into     *string
	}{{"url_ref", config.URLRef, &w.url}, {"secret_ref", config.SecretRef, &w.signingKey}, {"token_ref", config.TokenRef, &w.token}} {
		if secret.ref != "" {
			if *secret.into, err = s.Secret(secret.key, secret.ref); err != nil {
				return nil, err
			}
		}
	}
	return w, CheckURL("url or url_ref", w.url)
}

func (w *webhook) Notify(ctx context.Context, n Notification) error {
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	header := http.Header{"X-Swarmkit-Delivery": {n.ID}}
	if w.token != "" {
		header.Set("Authorization", "Bearer "+w.token)
	}
	if w.signingKey != "" {
		mac := hmac.New(sha256.New, []byte(w.signingKey))
		mac.Write(body)
		header.Set("X-Swarmkit-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}
	return PostJSON(ctx, w.url, body, header)
}
