package guard

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"lockstep.local/lockstep/protocol"
)

var (
	keyOne = "one:" + base64.StdEncoding.EncodeToString([]byte("hunter2-hunter2-hunter2-hunter2-"))
	keyTwo = "one:" + base64.StdEncoding.EncodeToString([]byte("hunter3-hunter3-hunter3-hunter3-"))
)

// content has root's credentials and the variables, which are separated by "|" and lack their MINIO_.
func content(vars string) (c protocol.Content) {
	env := map[string]string{}
	for entry := range strings.SplitSeq("ROOT_USER=hunter|ROOT_PASSWORD=hunter2hunter2|"+vars, "|") {
		name, value, _ := strings.Cut(entry, "=")
		env["MINIO_"+name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		c.Env = append(c.Env, protocol.Var{Name: name, Value: env[name]})
	}
	return c
}

func settings(vars string) Settings { return SettingsWith(content(vars), KeyFile{}) }

// judgeOf has seen the servers serve with the variables.
func judgeOf(vars string) *Judge {
	j := &Judge{Memory: NewMemory("salt", 1), Digests: &Digests{}, Key: []byte("key"), OwnKES: "https://own:7373"}
	j.Learn(settings(vars))
	return j
}

func refusals(losses []Loss) string {
	var names []string
	for _, loss := range Refused(losses) {
		names = append(names, string(loss.Guard))
	}
	return strings.Join(names, " ")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestEdits(t *testing.T) {
	const (
		kes      = "KMS_KES_ENDPOINT=https://a:7373,https://b:7373|KMS_KES_KEY_NAME=k|"
		kms      = "KMS_SERVER=https://a:7373|KMS_ENCLAVE=e|KMS_SSE_KEY=k|"
		l        = "IDENTITY_LDAP_"
		ldap     = l + "SERVER_ADDR=ad:389|" + l + "LOOKUP_BIND_DN=cn=b,dc=x|" + l + "USER_DN_SEARCH_BASE_DN=ou=a,dc=x;ou=b,dc=x|" + l + "USER_DN_SEARCH_FILTER=(uid=%s)|"
		etcd     = "ETCD_ENDPOINTS=http://a:2379,http://b:2379|"
		o        = "IDENTITY_OPENID_"
		claims   = o + "CONFIG_URL=https://id|" + o + "CLIENT_ID=c|"
		role     = claims + o + "ROLE_POLICY=readonly|"
		plugin   = "IDENTITY_PLUGIN_URL=https://p|IDENTITY_PLUGIN_ROLE_POLICY=readonly|"
		keycloak = claims + o + "VENDOR=keycloak|" + o + "KEYCLOAK_REALM=r|" + o + "KEYCLOAK_ADMIN_URL=https://id/admin|"
	)
	key := "KMS_SECRET_KEY=" + keyOne + "|"
	seen := map[string]bool{}
	for _, c := range []struct{ name, was, is, want string }{
		{"a first key", "", key, ""},
		{"the key with spaces", key, "KMS_SECRET_KEY= " + keyOne + " ", ""},
		{"another key", key, "KMS_SECRET_KEY=" + keyTwo, "static-key"},
		{"the key under another name", key, "KMS_SECRET_KEY=x" + keyOne, "static-key"},
		{"a malformed key", key, "KMS_SECRET_KEY=one:short", "static-key"},
		{"no key", key, "", "static-key"},
		{"a key server for the key", key, kes, "static-key"},

		{"a first key server", "", kes, ""},
		{"fewer replicas", kes, kes + "KMS_KES_ENDPOINT=https://B:7373/", ""},
		{"more replicas in a range", "KMS_KES_ENDPOINT=https://k{1...3}:7373", "KMS_KES_ENDPOINT=https://k{1...4}:7373", ""},
		{"new credentials for it", kes, kes + "KMS_KES_API_KEY=hunter4", ""},
		{"another key server", kes, kes + "KMS_KES_ENDPOINT=https://c:7373", "key-server"},
		{"no key server", kes, "", "key-server"},
		{"a key for the key server", kes, key, "key-server"},
		{"KMS at the address of KES", kes, kms, "key-server"},
		{"another enclave", kms, kms + "KMS_ENCLAVE=f", "key-server"},
		{"another key of KES", kes, kes + "KMS_KES_KEY_NAME=l", "key-name"},
		{"another key of KMS", kms, kms + "KMS_SSE_KEY=l", "key-name"},

		{"root's password", "", "ROOT_PASSWORD=hunter5hunter5", ""},
		{"root in the old spelling", "", "ROOT_USER=|ROOT_PASSWORD=|ACCESS_KEY=hunter|SECRET_KEY=hunter2hunter2", ""},
		{"root's name", "", "ROOT_USER=hunter6", "root-user"},

		{"LDAP on", "", ldap, "ldap"},
		{"LDAP prepared", "", ldap + l + "ENABLE=off", ""},
		{"LDAP off", ldap, ldap + l + "ENABLE=off", ""},
		{"back to the stored filter", l + "USER_DN_SEARCH_FILTER=(cn=%s)", "", "ldap"},
		{"LDAP on in so many words", ldap, ldap + l + "ENABLE=on", ""},
		{"LDAP with TLS and a new password", ldap, ldap + l + "SERVER_ADDR=AD:636|" + l + "LOOKUP_BIND_PASSWORD=hunter7", ""},
		{"a further base", ldap, ldap + l + "USER_DN_SEARCH_BASE_DN=ou=c,dc=x; OU=b, DC=x;ou=a,dc=x", ""},
		{"a base less", ldap, ldap + l + "USER_DN_SEARCH_BASE_DN=ou=a,dc=x", "ldap"},
		{"another filter", ldap, ldap + l + "USER_DN_SEARCH_FILTER=(cn=%s)", "ldap"},
		{"a filter over the stored one", "", l + "USER_DN_SEARCH_FILTER=(cn=%s)", "ldap"},
		{"another directory", ldap, ldap + l + "SERVER_ADDR=other:389", "ldap"},
		{"another account for lookups", ldap, ldap + l + "LOOKUP_BIND_DN=cn=c,dc=x", "ldap"},

		{"etcd on", "", etcd, "etcd"},
		{"etcd off", etcd, "", "etcd"},
		{"another prefix", etcd, etcd + "ETCD_PATH_PREFIX=p", "etcd"},
		{"a member of etcd replaced, and TLS", etcd, "ETCD_ENDPOINTS=https://b:2379,https://c:2379", ""},

		{"a first role", "", role, ""},
		{"another policy and secret for it", role, role + o + "ROLE_POLICY=readwrite|" + o + "CLIENT_SECRET=hunter8", ""},
		{"its provider renamed", role, o + "CLIENT_ID_NEW=c|" + o + "ROLE_POLICY_NEW=readonly", ""},
		{"another client", role, role + o + "CLIENT_ID=d", "roles"},
		{"its provider off", role, role + o + "ENABLE=off", "roles"},
		{"a region with a role", role, role + "SITE_REGION=r", "roles"},
		{"the region in another variable", role + "SITE_REGION=r", role + "REGION=r", ""},
		{"another client without a role", claims, claims + o + "CLIENT_ID=d|SITE_REGION=r", ""},
		{"another plugin", plugin, plugin + "IDENTITY_PLUGIN_URL=https://q", "roles"},
		{"another plugin with the role's ID", plugin + "IDENTITY_PLUGIN_ROLE_ID=i", plugin + "IDENTITY_PLUGIN_ROLE_ID=i|IDENTITY_PLUGIN_URL=https://q", ""},
		{"another realm", keycloak, keycloak + o + "KEYCLOAK_REALM=s", "keycloak-realm"},
		{"no lookups in Keycloak", keycloak, claims, ""},

		{"compression, the site and encryption by default", key + "COMPRESSION_ENABLE=on", key + "SITE_NAME=n|SITE_REGION=r|KMS_AUTO_ENCRYPTION=on", ""},
		{"two at once", key, "ROOT_USER=hunter6", "static-key root-user"},
	} {
		j := judgeOf(c.was)
		losses := j.Settings(settings(c.is))
		expect(t, c.name, refusals(losses), c.want)
		expect(t, c.name+": without the edit", refusals(j.Settings(settings(c.was))), "")
		expect(t, c.name+": tells a value", strings.Contains(fmt.Sprint(losses)+j.Memory.Encode(), "hunter"), false)
		for _, loss := range losses {
			j.Consents += loss.Consent + ", "
		}
		expect(t, c.name+": with consent", refusals(j.Settings(settings(c.is))), "")
		seen[c.want] = true
	}
	for _, g := range guards {
		expect(t, "a case for "+string(g.name), seen[string(g.name)], g.read != nil)
	}
}

func TestBlankDrivesTakeAnySettings(t *testing.T) {
	j := &Judge{Memory: NewMemory("salt", 1), Digests: &Digests{}}
	expect(t, "refusals", refusals(j.Settings(settings("ETCD_ENDPOINTS=http://a|IDENTITY_LDAP_SERVER_ADDR=a"))), "")
}

func TestAKeyIsTheSameInAFile(t *testing.T) {
	j, fromFile := judgeOf("KMS_SECRET_KEY="+keyOne), content("KMS_SECRET_KEY_FILE=/k")
	expect(t, "the same key", refusals(j.Settings(SettingsWith(fromFile, KeyFile{Content: keyOne + "\n"}))), "")
	expect(t, "a file that cannot be read", refusals(j.Settings(SettingsWith(fromFile, KeyFile{Origin: "/k"}))), "static-key")
	j.Learn(SettingsOf(fromFile))
	expect(t, "another key, once the file is in use", refusals(j.Settings(SettingsWith(fromFile, KeyFile{Content: keyTwo}))), "static-key")
}

func TestAKeyStoreIsOnePlace(t *testing.T) {
	j, vault := judgeOf(""), []Setting{{"endpoint", "a"}}
	expect(t, "the first", refusals(j.Settings(Settings{KeyStore: vault})), "")
	j.Learn(Settings{KeyStore: vault})
	expect(t, "the same", refusals(j.Settings(Settings{KeyStore: vault})), "")
	expect(t, "a prefix more", refusals(j.Settings(Settings{KeyStore: append(vault, Setting{"prefix", "p"})})), "key-store")
	expect(t, "none", refusals(j.Settings(Settings{KeyStore: nil})), "key-store")
}

func TestAConsentCoversOneChangeOnce(t *testing.T) {
	one, two := settings("KMS_SECRET_KEY="+keyOne), settings("KMS_SECRET_KEY="+keyTwo)
	j := judgeOf("KMS_SECRET_KEY=" + keyOne)
	j.Consents = j.Settings(two)[0].Consent
	expect(t, "another change", refusals(j.Settings(settings(""))), "static-key")
	stranger := *j
	stranger.Key = []byte("guessed")
	expect(t, "the consent without the secret key", stranger.Settings(two)[0].Consent == j.Consents, false)
	j.Learn(one)
	expect(t, "while nothing has changed", refusals(j.Settings(two)), "")
	j.Learn(two)
	expect(t, "the way back", refusals(j.Settings(one)), "static-key")
	j.Learn(one)
	expect(t, "the same change again", refusals(j.Settings(two)), "static-key")
}

func TestRemoveKESCoversOnlyTheRemovalOfOurOwn(t *testing.T) {
	const own = "KMS_KES_ENDPOINT=https://own:7373"
	j, outside := judgeOf(own), judgeOf("KMS_KES_ENDPOINT=https://other:7373")
	j.RemoveKES, outside.RemoveKES = true, true
	expect(t, "another's KES", refusals(outside.Settings(settings(""))), "key-server")
	expect(t, "a key in its place", refusals(j.Settings(settings("KMS_SECRET_KEY="+keyOne))), "key-server")
	expect(t, "the removal", refusals(j.Settings(settings(""))), "")
	j.Learn(settings(""))
	j.Learn(settings(own))
	expect(t, "a second removal", refusals(j.Settings(settings(""))), "key-server")
	j.RemoveKES = false
	j.Learn(settings(own))
	j.RemoveKES = true
	expect(t, "with the annotation set anew", refusals(j.Settings(settings(""))), "")
}

// Digests on PVCs outlive the operator. If this text changed, an upgrade would refuse tenants that nobody has edited.
func TestTheStoredFormStays(t *testing.T) {
	j := judgeOf("KMS_SECRET_KEY=" + keyOne + "|KMS_KES_ENDPOINT=https://a|KMS_KES_KEY_NAME=k|IDENTITY_LDAP_SERVER_ADDR=a|ETCD_ENDPOINTS=http://a|" +
		"IDENTITY_OPENID_ROLE_POLICY=p|IDENTITY_OPENID_CLIENT_ID=c|IDENTITY_OPENID_VENDOR=keycloak")
	j.LearnRelease(Server{"minio", "2025-01-20"})
	const stored = `{"version":1,"revision":0,"salt":"salt","rounds":1,"settings":{"etcd":{"marks":[{"source":"MINIO_ETCD_ENDPOINTS or MINIO_ETCD_PATH_PREFIX","digest":"9363fa38229c"}],"changes":1},"key-name":{"marks":[{"source":"the key's name (MINIO_KMS_KES_KEY_NAME)","digest":"7260ab34dbfd"}],"changes":1},"key-server":{"marks":[{"source":"MINIO_KMS_KES_ENDPOINT","digest":"b2b10abd8de9"}],"changes":1},"keycloak-realm":{"marks":[{"source":"MINIO_IDENTITY_OPENID_KEYCLOAK_REALM or MINIO_IDENTITY_OPENID_KEYCLOAK_ADMIN_URL","digest":"5841a26082ba"}],"changes":1},"ldap":{"marks":[{"source":"MINIO_IDENTITY_LDAP_SERVER_ADDR","digest":"20ac14db33ce"}],"changes":1},"roles":{"marks":[{"source":"the role of MINIO_IDENTITY_OPENID_CLIENT_ID or the region","digest":"6bee68bffc0d"}],"changes":1},"root-user":{"marks":[{"source":"MINIO_ROOT_USER","digest":"d75ce76104fb"}],"changes":1},"static-key":{"marks":[{"source":"MINIO_KMS_SECRET_KEY","digest":"7090e03d124b"}],"changes":1}},"newest":"2025-01-20","ran":[{"image":"minio","release":"2025-01-20"}]}`
	expect(t, "the annotation", j.Memory.Encode(), stored)
}

func FuzzDecode(f *testing.F) {
	f.Add(judgeOf("KMS_SECRET_KEY=" + keyOne).Memory.Encode())
	f.Add(`{"version":2,"rounds":1}`)
	f.Add(`{"version":1,"rounds":1,"settings":{"x":null},"ran":[{}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := Decode(text)
		if err != nil {
			return
		}
		again, err := Decode(m.Encode())
		if err != nil || again.Encode() != m.Encode() {
			t.Fatalf("%q does not survive a round trip: %v", text, err)
		}
	})
}

func FuzzSettings(f *testing.F) {
	f.Add("KMS_KES_ENDPOINT=https://k{1...999}:1,{9...1},{1...2}{3...4}|KMS_SECRET_KEY=:|IDENTITY_LDAP_SERVER_ADDR=[::1]:636")
	f.Fuzz(func(t *testing.T, vars string) {
		expect(t, "refusals of what runs", refusals(judgeOf(vars).Settings(settings(vars))), "")
	})
}
