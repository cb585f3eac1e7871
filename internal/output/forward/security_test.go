package forward

import (
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"sluice/internal/testenv"
	"sluice/internal/testenv/certtest"
	"sluice/internal/testenv/forwardtest"
)

func secureReceiver(t *testing.T, pair certtest.Pair) *forwardtest.Receiver {
	receiver := forwardtest.New(t)
	receiver.TLS = &tls.Config{Certificates: []tls.Certificate{pair.TLS}}
	if err := receiver.Listen(); err != nil {
		t.Fatal(err)
	}
	return receiver
}

func TestAPeerThatFailsVerificationIsSentNothing(t *testing.T) {
	authority := certtest.NewAuthority(t)
	stranger := secureReceiver(t, certtest.NewAuthority(t).Server())
	start(t, "%s, ssl_ca_cert: %s", named(stranger.Addr), authority.File).refused("unknown authority")

	misnamed := secureReceiver(t, authority.Server("other.test"))
	_, port, _ := net.SplitHostPort(misnamed.Addr)
	start(t, "%s, ssl_ca_cert: %s", named("localhost:"+port), authority.File).refused("valid for other.test, not localhost")
	if stranger.Seen()+misnamed.Seen() != 0 {
		t.Error("a message was sent")
	}
}

var helo = forwardtest.Pack([]any{"HELO", map[string]any{"nonce": []byte("0123456789abcdef"), "auth": ""}})

func TestAPeerThatDoesNotKnowTheKeyIsSentNothing(t *testing.T) {
	for cause, pong := range map[string]func(ping []any) []any{
		"did not prove":        func([]any) []any { return []any{"PONG", true, "", "peer", "made up"} },
		"change self_hostname": func(ping []any) []any { return []any{"PONG", true, "", ping[1], ping[3]} },
	} {
		after := make(chan int64, 1)
		address := serveRaw(t, func(conn net.Conn) {
			var ping []any
			if _, err := conn.Write(helo); err == nil && msgpack.NewDecoder(conn).Decode(&ping) == nil {
				_, _ = conn.Write(forwardtest.Pack(pong(ping)))
			}
			n, _ := io.Copy(io.Discard, conn)
			after <- n
		})
		start(t, "%s, shared_key: s3cret, heartbeat_interval: 1h", named(address)).refused(cause)
		if n := <-after; n != 0 {
			t.Errorf("%d bytes followed the handshake", n)
		}
	}
}

func TestAMissingKeyIsNoticedEvenWithoutAcks(t *testing.T) {
	address := serveRaw(t, func(conn net.Conn) {
		_, _ = conn.Write(helo)
		_, _ = io.Copy(io.Discard, conn)
	})
	r := start(t, "%s, require_ack_response: false, heartbeat_interval: 1h", named(address))
	testenv.Eventually(t, "a Write fails", func() bool {
		_, err := r.try(numbered(t, 0, 1, 1))
		return err != nil
	})
	r.refused("set shared_key")
}
