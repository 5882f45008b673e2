package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	netmail "net/mail"
	"os"
	"strings"

	"github.com/wneessen/go-mail"
)

type emailConfig struct {
	Host string `yaml:"smtp_host"`
	Port int    `yaml:"smtp_port"`
	// TLS is starttls, implicit or none.
	TLS         string    `yaml:"tls"`
	CAFile      string    `yaml:"ca_file"`
	To          addresses `yaml:"to"`
	From        string    `yaml:"from"`
	FromRef     string    `yaml:"from_ref"`
	Username    string    `yaml:"username"`
	PasswordRef string    `yaml:"password_ref"`
}

// addresses is written as one or as a list.
type addresses []string

func (a *addresses) UnmarshalYAML(decode func(any) error) error {
	if one := ""; decode(&one) == nil {
		*a = addresses{one}
		return nil
	}
	return decode((*[]string)(a))
}

// email sends plain text by SMTP.
type email struct {
	client *mail.Client
	from   string
	to     []*netmail.Address
}

func newEmail(s Settings) (_ Notifier, err error) {
	var config emailConfig
	if err := s.Config.Decode(&config); err != nil {
		return nil, err
	}
	if config.Host == "" || len(config.To) == 0 || (config.From == "") == (config.FromRef == "") {
		return nil, errors.New("give smtp_host, to, and either from or from_ref")
	}
	e := &email{from: config.From}
	if config.FromRef != "" {
		if e.from, err = s.Secret("from_ref", config.FromRef); err != nil {
			return nil, err
		}
	}
	if _, err := netmail.ParseAddress(e.from); err != nil {
		return nil, errors.New("from or from_ref must give an e-mail address")
	}
	if e.to, err = netmail.ParseAddressList(strings.Join(config.To, ",")); err != nil {
		return nil, fmt.Errorf("to: %w", err)
	}
	options, err := config.options(s)
	if err != nil {
		return nil, err
	}
	e.client, err = mail.NewClient(config.Host, options...)
	return e, err
}

func (c *emailConfig) options(s Settings) ([]mail.Option, error) {
	trust := &tls.Config{ServerName: c.Host, MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		pem, err := os.ReadFile(s.Workspace.Path(c.CAFile))
		if trust.RootCAs = x509.NewCertPool(); err != nil || !trust.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %w", cmp.Or(err, errors.New("it holds no PEM certificate")))
		}
	}
	options := []mail.Option{mail.WithTLSConfig(trust)}
	switch c.TLS {
	case "", "starttls":
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory), mail.WithPort(cmp.Or(c.Port, 587)))
	case "implicit":
		options = append(options, mail.WithSSL(), mail.WithPort(cmp.Or(c.Port, 465)))
	case "none":
		options = append(options, mail.WithTLSPolicy(mail.NoTLS), mail.WithPort(cmp.Or(c.Port, 25)))
	default:
		return nil, fmt.Errorf("tls is %q: use starttls, implicit or none", c.TLS)
	}
	if c.Username == "" && c.PasswordRef == "" {
		return options, nil
	}
	if c.Username == "" || c.TLS == "none" {
		return nil, errors.New("a password needs a username, and TLS")
	}
	password, err := s.Secret("password_ref", c.PasswordRef)
	return append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(c.Username), mail.WithPassword(password)), err
}

func (e *email) Notify(ctx context.Context, n Notification) error {
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := message.From(e.from); err != nil {
		return err
	}
	message.ToMailAddress(e.to...)
	message.Subject("[swarmkit] " + n.Title)
	message.SetMessageIDWithValue(n.ID + "@swarmkit.invalid")
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	body := n.Title + "\n\n"
	for _, part := range []string{n.Text, n.Origin(), "    " + n.Command, n.TraceURL} {
		if part != "" {
			body += part + "\n\n"
		}
	}
	message.SetBodyString(mail.TypeTextPlain, body)
	err := e.client.DialAndSendWithContext(ctx, message)
	if message.IsDelivered() { // only the goodbye can have failed
		return nil
	}
	// A refusal of the content is final. One of the sender or a recipient is for someone to mend.
	if failed, ok := errors.AsType[*mail.SendError](err); ok && failed.Reason == mail.ErrSMTPDataClose && failed.ErrorCode() >= 500 {
		return fmt.Errorf("%w: %w", ErrUnacceptable, err)
	}
	return err
}
