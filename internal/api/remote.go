package api

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

// The environment variables of remote use.
const (
	ServerVar    = "SWARMKIT_SERVER"
	TokenVar     = "SWARMKIT_TOKEN"
	CACertVar    = "SWARMKIT_CA_CERT"
	AllowHTTPVar = "SWARMKIT_ALLOW_HTTP"
)

// Remote says how to reach a server over the network.
type Remote struct {
	URL, Token string
	// CACert is a PEM file of authorities to trust instead of the system's.
	CACert string
	// AllowHTTP lets the token go to another machine in plain text.
	AllowHTTP bool
}

// RemoteFromEnv returns what the environment says. Its URL is empty if it names no server.
func RemoteFromEnv() Remote {
	allow, _ := strconv.ParseBool(os.Getenv(AllowHTTPVar)) // anything else is no consent
	return Remote{os.Getenv(ServerVar), strings.TrimSpace(os.Getenv(TokenVar)), os.Getenv(CACertVar), allow}
}

// IsLoopback reports whether a host name or address is this machine's alone.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// TLS checks the settings, and returns the TLS configuration, which is nil for plain text.
func (r Remote) TLS() (*tls.Config, error) {
	// The URL is not quoted: it might hold a password.
	u, err := url.Parse(r.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("the server must be http://host:port or https://host:port; the token goes in $" + TokenVar)
	}
	if u.Scheme == "http" {
		if r.Token != "" && !r.AllowHTTP && !IsLoopback(u.Hostname()) {
			return nil, fmt.Errorf("the token would go to %s in plain text: use https, or set %s=1 on a network that you trust", u.Host, AllowHTTPVar)
		}
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if r.CACert != "" {
		pem, err := os.ReadFile(r.CACert)
		if err != nil {
			return nil, fmt.Errorf("the CA certificate: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the CA certificate: %s holds no PEM certificate", r.CACert)
		}
	}
	return config, nil
}

// Client returns a client for the server.
func (r Remote) Client() (*Client, error) {
	config, err := r.TLS()
	if err != nil {
		return nil, err
	}
	return &Client{
		HTTP: &http.Client{
			Transport: verifying{&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second}},
			// A redirect could lead the token out of TLS.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		URL: strings.TrimSuffix(r.URL, "/"), Token: r.Token, Patience: 2 * time.Second,
	}, nil
}

// verifying marks the failures of TLS that trying again cannot mend.
type verifying struct{ *http.Transport }

func (t verifying) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(r)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		err = &Unreachable{fmt.Errorf("%w; for a private authority, name its certificate in $%s", err, CACertVar)}
	} else if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		err = &Unreachable{fmt.Errorf("%s does not speak TLS: use http://, or start the server with --tls-cert", r.URL.Host)}
	}
	return response, err
}
