// Package ssl holds the TLS settings that the Forward and MongoDB clients share.
// They are called ssl because Fluent Bit keeps keys that start with tls to itself.
package ssl

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/youmark/pkcs8"

	"sluice/internal/config"
)

// Settings is embedded in a client's own.
type Settings struct {
	SSL        *bool         `key:"ssl" doc:"Use TLS. Giving any other ssl setting turns it on."`
	CACert     config.File   `key:"ssl_ca_cert" doc:"PEM file of the authorities to trust, in place of the system's."`
	Cert       config.File   `key:"ssl_cert" doc:"PEM file of the client certificate. It is read again for each new connection."`
	Key        config.File   `key:"ssl_key" doc:"PEM file of the client's key, if it is not in ssl_cert."`
	PassPhrase config.Secret `key:"ssl_key_pass_phrase" doc:"Pass phrase of an encrypted key."`
	Verify     *bool         `key:"ssl_verify" doc:"Check the server's certificate and host name. On unless turned off."`
}

// TLS returns the client configuration, or nil if the settings do not ask for TLS.
func (s Settings) TLS(at config.Node) *tls.Config {
	if s.SSL != nil && !*s.SSL || s == (Settings{}) {
		return nil
	}
	client := &tls.Config{InsecureSkipVerify: s.Verify != nil && !*s.Verify}
	if s.CACert != "" {
		client.RootCAs = x509.NewCertPool()
		if text, err := config.ReadText(string(s.CACert)); err != nil {
			at.Key("ssl_ca_cert").Errorf("%v", err)
		} else if !client.RootCAs.AppendCertsFromPEM(text) {
			at.Key("ssl_ca_cert").Errorf("%s holds no PEM certificate", s.CACert)
		}
	}
	if s.Cert != "" {
		if _, err := s.clientCertificate(nil); err != nil {
			at.Key("ssl_cert").Errorf("%v", err)
		}
		client.GetClientCertificate = s.clientCertificate
	} else if s.Key != "" {
		at.Key("ssl_key").Errorf("needs ssl_cert")
	}
	return client
}

func (s Settings) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	certPEM, err := config.ReadText(string(s.Cert))
	if err != nil {
		return nil, err
	}
	keyPEM := certPEM
	if s.Key != "" {
		keyPEM, err = config.ReadText(string(s.Key))
		if err != nil {
			return nil, err
		}
	}
	keyPEM, err = s.decryptKey(keyPEM)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	return &certificate, err
}

func (s Settings) decryptKey(text []byte) ([]byte, error) {
	block, rest := pem.Decode(text)
	for block != nil && !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return nil, errors.New("found no PEM private key; name its file in ssl_key")
	}
	traditional := block.Headers["DEK-Info"] != ""
	if !traditional && block.Type != "ENCRYPTED PRIVATE KEY" {
		return text, nil
	}
	if s.PassPhrase == "" {
		return nil, errors.New("the key is encrypted; give ssl_key_pass_phrase")
	}
	var plain []byte
	var err error
	if traditional {
		plain, err = x509.DecryptPEMBlock(block, []byte(s.PassPhrase)) //nolint:staticcheck // weak, but users have such keys
	} else {
		var key any
		key, err = pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(s.PassPhrase))
		if err == nil {
			plain, err = x509.MarshalPKCS8PrivateKey(key)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("ssl_key_pass_phrase does not open the key: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: plain}), nil
}
