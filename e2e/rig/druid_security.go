//go:build e2e

package rig

import (
	"net/http"
	"testing"
)

// DruidServerName is the DNS name in the certificate that all nodes and tasks of a secure cluster share. It is valid
// for 127.0.0.1 too.
const DruidServerName = "druid.test"

// secure makes the cluster's certificate and clients, and returns the properties that turn on TLS and basic auth.
func (d *Druid) secure(t testing.TB) map[string]string {
	t.Helper()
	d.scheme, d.CA = "https", NewCA(t)
	d.Admin = Client{Username: "admin", Password: "admin-password", TLS: d.CA.ClientConfig()}
	d.Reader = Client{Username: "reader", Password: "reader-password", TLS: d.CA.ClientConfig()}
	keyStore := d.CA.Issue(t, DruidServerName).KeyStore(t)
	const internalPassword = "internal-password"
	return map[string]string{
		"druid.enablePlaintextPort":           "false",
		"druid.enableTlsPort":                 "true",
		"druid.server.https.keyStoreType":     "PKCS12",
		"druid.server.https.keyStorePath":     keyStore,
		"druid.server.https.keyStorePassword": KeyStorePassword,
		"druid.server.https.certAlias":        "key",
		// Java trusts the certificate of a key entry, so the one store serves both ways.
		"druid.client.https.trustStoreType":     "PKCS12",
		"druid.client.https.trustStorePath":     keyStore,
		"druid.client.https.trustStorePassword": KeyStorePassword,

		"druid.auth.authenticatorChain":                                `["basic"]`,
		"druid.auth.authenticator.basic.type":                          "basic",
		"druid.auth.authenticator.basic.authorizerName":                "basic",
		"druid.auth.authenticator.basic.initialAdminPassword":          d.Admin.Password,
		"druid.auth.authenticator.basic.initialInternalClientPassword": internalPassword,
		"druid.auth.authorizers":                                       `["basic"]`,
		"druid.auth.authorizer.basic.type":                             "basic",
		"druid.escalator.type":                                         "basic",
		"druid.escalator.authorizerName":                               "basic",
		"druid.escalator.internalClientUsername":                       "druid_system",
		"druid.escalator.internalClientPassword":                       internalPassword,
	}
}

// addReader runs before the other nodes start, so each of them knows the user from its first moment.
func (d *Druid) addReader(t testing.TB) {
	t.Helper()
	base := d.Coordinator.URL + "/druid-ext/basic-security/"
	Eventually(t, "the Coordinator to lead", d.Admin.Answers(base+"authorization/db/basic/users"))
	user := "/db/basic/users/" + d.Reader.Username
	const role = "authorization/db/basic/roles/read"
	post := func(path string, body any) {
		t.Helper()
		Must(t, d.Admin.Call(http.MethodPost, base+path, body, nil))
	}
	post("authentication"+user, nil)
	post("authentication"+user+"/credentials", Object{"password": d.Reader.Password})
	post("authorization"+user, nil)
	post(role, nil)
	post(role+"/permissions", []Object{{"resource": Object{"type": "DATASOURCE", "name": ".*"}, "action": "READ"}})
	post("authorization"+user+"/roles/read", nil)
}
