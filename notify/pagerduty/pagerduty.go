// Package pagerduty is the notification plugin `pagerduty`, which triggers alerts through the Events
// API v2. It uses nothing that another plugin could not.
package pagerduty

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/swarmkit/swarmkit/notify"
)

func init() { notify.RegisterPlugin("pagerduty", open) }

type pager struct{ url, routingKey string }

func open(s notify.Settings) (notify.Notifier, error) {
	config := struct {
		RoutingKeyRef string `yaml:"routing_key_ref"`
		URL           string `yaml:"url"`
	}{URL: "https://events.pagerduty.com/v2/enqueue"}
	if err := s.Config.Decode(&config); err != nil {
		return nil, err
	}
	key, err := s.Secret("routing_key_ref", config.RoutingKeyRef)
	if err != nil {
		return nil, err
	}
	// PagerDuty answers such a key with 400, as it does a bad event, so every alert would be passed over.
	if len(key) != 32 {
		return nil, fmt.Errorf("routing_key_ref gives %d characters, and an integration key has 32", len(key))
	}
	return &pager{config.URL, key}, notify.CheckURL("url", config.URL)
}

type trigger struct {
	RoutingKey string  `json:"routing_key"`
	Action     string  `json:"event_action"`
	DedupKey   string  `json:"dedup_key"`
	Client     string  `json:"client"`
	Payload    payload `json:"payload"`
	Links      []link  `json:"links,omitempty"`
}

type payload struct {
	Summary   string              `json:"summary"`
	Source    string              `json:"source"`
	Severity  notify.Severity     `json:"severity"`
	Timestamp time.Time           `json:"timestamp"`
	Component string              `json:"component,omitempty"`
	Group     string              `json:"group,omitempty"`
	Class     string              `json:"class"`
	Details   notify.Notification `json:"custom_details"`
}

type link struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

func (p *pager) Notify(ctx context.Context, n notify.Notification) error {
	event := trigger{RoutingKey: p.routingKey, Action: "trigger", DedupKey: n.ID, Client: "swarmkit", Payload: payload{
		Summary: n.Title, Source: cmp.Or(n.Service, "swarmkit"), Severity: n.Severity, Timestamp: n.Time.Truncate(time.Millisecond),
		Component: n.AgentID, Group: n.Environment, Class: n.Event, Details: n,
	}}
	if n.TraceURL != "" {
		event.Links = []link{{n.TraceURL, "Trace"}}
	}
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return notify.PostJSON(ctx, p.url, body, nil)
}
