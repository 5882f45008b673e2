package notify

import (
	"context"
	"encoding/json"
	"strings"
)

// slack posts to an incoming webhook. Agents' words go only where Slack reads no markup.
type slack struct{ url, channel string }

func newSlack(s Settings) (Notifier, error) {
	var config struct {
		WebhookRef string `yaml:"webhook_ref"`
		Channel    string `yaml:"channel"`
	}
	if err := s.Config.Decode(&config); err != nil {
		return nil, err
	}
	url, err := s.Secret("webhook_ref", config.WebhookRef)
	if err != nil {
		return nil, err
	}
	return &slack{url, config.Channel}, CheckURL("webhook_ref", url)
}

type slackMessage struct {
	Channel string `json:"channel,omitempty"`
	// Text is what a phone shows.
	Text        string       `json:"text"`
	Markup      bool         `json:"mrkdwn"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
	Blocks      []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type     string      `json:"type"`
	Text     *slackText  `json:"text,omitempty"`
	Elements []slackText `json:"elements,omitempty"`
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// Slack reads &, < and > as markup. Servers that take its format also act on a bare @name, which a
// word joiner breaks up unseen.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u2060")

func plainText(text string) *slackText {
	const longest = 3000 // characters in a text object
	if text = slackEscapes.Replace(text); len(text) > longest {
		text = strings.ToValidUTF8(text[:longest-1], "")
		if entity := strings.LastIndexByte(text, '&'); entity > strings.LastIndexByte(text, ';') {
			text = text[:entity]
		}
		text += "…"
	}
	return &slackText{"plain_text", text}
}

func (s *slack) Notify(ctx context.Context, n Notification) error {
	title := plainText(n.Title)
	message := slackMessage{Channel: s.channel, Text: title.Text, Blocks: []slackBlock{{Type: "section", Text: title}}}
	if n.Text != "" {
		message.Blocks = append(message.Blocks, slackBlock{Type: "section", Text: plainText(n.Text)})
	}
	footer := []slackText{*plainText(n.Origin()), *plainText(n.Command)}
	if n.TraceURL != "" { // the workspace's own text, with a hex id in it
		footer = append(footer, slackText{"mrkdwn", "<" + strings.NewReplacer("&", "&amp;", "<", "%3C", ">", "%3E", "|", "%7C").Replace(n.TraceURL) + "|trace>"})
	}
	message.Blocks = append(message.Blocks, slackBlock{Type: "context", Elements: footer})
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return PostJSON(ctx, s.url, body, nil)
}
