package wire

import (
	"crypto/rand"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/config"
)

const saltLength = 16

// Credentials are for the handshake, which takes place if there is a shared key or a user.
type Credentials struct {
	Hostname, Username  string
	SharedKey, Password config.Secret
}

func (c Credentials) needHandshake() bool { return c.SharedKey != "" || c.Username != "" }

// handshake proves to the peer that we know the shared key, and has the peer prove the same.
// It reports whether the peer takes more than one message on a connection.
func (c Credentials) handshake(in *replies, out io.Writer) (keepalive bool, err error) {
	reply, err := in.next()
	if err != nil {
		return false, fmt.Errorf("the peer began no handshake, so it may have no shared_key, or expect ssl: %w", err)
	}
	helo, ok := arguments(reply, "HELO", 1)
	if !ok {
		return false, notForward(reply)
	}
	nonce := string(helo[0].Key([]byte("nonce")).AsText())
	userSalt := string(helo[0].Key([]byte("auth")).AsText())
	keepalive, stated := helo[0].Key([]byte("keepalive")).Bool()

	salt := rand.Text()[:saltLength]
	passwordDigest := ""
	if c.Username != "" && userSalt != "" {
		passwordDigest = digest(userSalt, c.Username, string(c.Password))
	}
	ping := msgp.AppendArrayHeader(nil, 6)
	for _, item := range []string{"PING", c.Hostname, salt, digest(salt, c.Hostname, nonce, string(c.SharedKey)), c.Username, passwordDigest} {
		ping = msgp.AppendString(ping, item)
	}
	if _, err := out.Write(ping); err != nil {
		return false, fmt.Errorf("handshake: %w", err)
	}
	return keepalive || !stated, c.checkPong(in, salt, nonce)
}

func (c Credentials) checkPong(in *replies, salt, nonce string) error {
	reply, err := in.next()
	if IsHangUp(err) {
		return errors.New("the peer hung up in the handshake, as Fluent Bit does on a shared_key mismatch")
	} else if err != nil {
		return fmt.Errorf("handshake: %w", err)
	}
	pong, ok := arguments(reply, "PONG", 4)
	if !ok {
		return notForward(reply)
	}
	if accepted, _ := pong[0].Bool(); !accepted {
		return fmt.Errorf("the peer refused the handshake: %.200q", pong[1].AsText())
	}
	hostname := string(pong[2].AsText())
	if hostname == c.Hostname {
		// Under our own name, the digest in our PING would pass for the peer's.
		return fmt.Errorf("the peer also calls itself %q, which proves no shared key; change self_hostname on one side", hostname)
	}
	if subtle.ConstantTimeCompare(pong[3].AsText(), []byte(digest(salt, hostname, nonce, string(c.SharedKey)))) != 1 {
		return errors.New("shared_key mismatch: the peer did not prove that it knows the key")
	}
	return nil
}

func digest(parts ...string) string {
	sum := sha512.Sum512([]byte(strings.Join(parts, "")))
	return hex.EncodeToString(sum[:])
}
