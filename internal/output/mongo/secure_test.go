package mongo

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"sluice/internal/output"
	"sluice/internal/testenv"
	"sluice/internal/testenv/certtest"
	"sluice/internal/testenv/mongotest"
)

type secureServer struct {
	*mongotest.Server
	authority *certtest.Authority
}

func TestAuthenticationAndTLS(t *testing.T) {
	t.Parallel()
	authority := certtest.NewAuthority(t)
	runAll(t, secureServer{mongotest.StartSecure(t, authority), authority}, map[string]func(*testing.T, secureServer){
		"admin in the address": signsInOnAdmin,
		"user of the database": signsInOnDatabase,
		"certificate":          signsInByCertificate,
		"wrong password":       holdsOnWrongPassword,
		"unknown authority":    verifiesServer,
		"insert only":          worksWithInsertAlone,
		"may not create":       holdsWhenCollectionCannotBeMade,
	})
}

// place is a database that outputs reach over TLS with the given login, such as user:password.
func (s secureServer) place(t *testing.T, login string) place {
	db := newPlace(t, s)
	db.uri = strings.Replace(db.uri, "://", "://"+login, 1) + "&tls=true&tlsCAFile=" + s.authority.File
	return db
}

// limitedPlace is a database whose user may do only what grant allows.
func (s secureServer) limitedPlace(t *testing.T) place {
	db := s.place(t, "u:p@")
	db.run(`{"createRole":"writer","privileges":[],"roles":[]}`)
	db.run(`{"createUser":"u","pwd":"p","roles":["writer"]}`)
	return db
}

// grant allows actions on a collection, or with "" on the whole database.
func grant(db place, collection, actions string) {
	db.run(fmt.Sprintf(`{"grantPrivilegesToRole":"writer","privileges":[{"resource":{"db":%q,"collection":%q},"actions":[%s]}]}`, db.Name(), collection, actions))
}

func signsInOnAdmin(t *testing.T, server secureServer) {
	db := server.place(t, mongotest.RootUser+":"+mongotest.RootPassword+"@")
	db.uri = strings.Replace(db.uri, "/"+db.Name()+"?", "/admin?", 1)
	check(t, db.start("database: "+db.Name()).write(numbered(t, 0, 3), "d"))
	db.wantEachOnce("c", 3)
}

func signsInOnDatabase(t *testing.T, server secureServer) {
	db := newPlace(t, server)
	db.run(`{"createUser":"a@b","pwd":"p:/?#@%20 +é","roles":["readWrite"]}`)
	for i, mechanism := range []string{"", "auth_mech: scram", "auth_mech: scram-sha-256"} {
		start(t, fmt.Sprintf(`host: 127.0.0.1, port: %d, database: %s, collection: c, user: a@b, password: "p:/?#@%%20 +é", ssl_ca_cert: %q, %s`,
			server.Port, db.Name(), server.authority.File, mechanism)).deliver(numbered(t, i, 1))
	}
	db.wantEachOnce("c", 3)
}

func signsInByCertificate(t *testing.T, server secureServer) {
	db, pair := server.place(t, ""), server.authority.Client("agent")
	place{Database: server.Client().Database("$external"), t: t}.run(
		fmt.Sprintf(`{"createUser":%q,"roles":[{"role":"readWrite","db":%q}]}`, pair.Subject, db.Name()))
	r := db.start(fmt.Sprintf("auth_mech: mongodb_x509, ssl_cert: %q, ssl_key: %q, ssl_key_pass_phrase: open", pair.CertFile, pair.EncryptedKeyFile("open")))
	check(t, r.write(numbered(t, 0, 1), "d"))
	db.wantEachOnce("c", 1)
}

func holdsOnWrongPassword(t *testing.T, server secureServer) {
	const password = "not-the-password"
	for login, settings := range map[string]string{"root:" + password + "@": "", "root:" + mongotest.RootPassword + "@": "password: " + password} {
		r := server.place(t, login).start("auth_source: admin, ignore_invalid_record: true, " + settings)
		for range 2 {
			err := r.write(numbered(t, 0, 3), "p")
			wantDown(t, err, "Authentication failed")
			if strings.Contains(fmt.Sprintf("%+v %s", err, &r.log), "password") {
				t.Errorf("%v\n%s", err, &r.log)
			}
		}
	}
	if err := server.place(t, "").start("ignore_invalid_record: true").write(numbered(t, 0, 3), "p"); codeOf(err) != codeUnauthorized {
		t.Error(err)
	}
}

func verifiesServer(t *testing.T, server secureServer) {
	db := newPlace(t, server)
	settings := fmt.Sprintf("url: '%s', collection: c, user: root, password: %s, auth_source: admin, ssl: true", server.URI(db.Name()), mongotest.RootPassword)
	r := start(t, settings)
	testenv.Eventually(t, "an error about the certificate", func() bool { return strings.Contains(r.write(numbered(t, 0, 1), "p").Error(), "certificate") })
	start(t, settings+", ssl_verify: false").deliver(numbered(t, 0, 1))
	db.wantEachOnce("c", 1)
}

func worksWithInsertAlone(t *testing.T, server secureServer) {
	db := server.limitedPlace(t)
	grant(db, "0", `"insert"`)
	r, written := db.start("collection: $n, ignore_invalid_record: true, "+expiry), numbered(t, 0, 2)
	if err := r.write(written, "dp"); !errors.Is(err, output.ErrRefused) || !strings.Contains(err.Error(), "not authorized") {
		t.Error(err)
	}
	r.wantLog("cannot be set up as configured", 1)
	db.wantIndexes("0", "")

	grant(db, "", `"insert","createIndex"`)
	r.ahead.Add(int64(recheckInterval))
	check(t, r.write(written, "d"))
	db.wantCount("1", nil, 1)
	db.wantIndexes("0", "time_1 "+expirySeconds)

	// A repeated write needs no right to read, although the server shortens the messages of so many errors.
	plain, many := db.start("collection: many"), numbered(t, 0, commandDocuments)
	for range 2 {
		check(t, plain.write(many, "d"))
	}
	db.wantEachOnce("many", len(many))

	// A clash on a unique index needs no right to read.
	check(t, db.start("indexes: [{keys: k, unique: true}]").write(events(t, `{"k":1}`, `{"k":1}`), "ds"))
}

func holdsWhenCollectionCannotBeMade(t *testing.T, server secureServer) {
	db := server.limitedPlace(t)
	grant(db, "", `"insert","listCollections"`)
	r, written := db.start("capped: true, capped_size: 1m"), numbered(t, 0, 2)
	if err := r.write(written, "p"); !errors.Is(err, output.ErrRefused) || !strings.Contains(err.Error(), "creating the collection") {
		t.Error(err)
	}
	db.run(`{"create":"c","capped":true,"size":1048576}`)
	check(t, r.write(written, "d"))
	db.wantEachOnce("c", 2)
}
