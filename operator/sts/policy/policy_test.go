package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	iam "github.com/minio/pkg/v3/policy"
)

func document(statements ...string) string {
	return `{"Version":"2012-10-17","Statement":[` + strings.Join(statements, ",") + `]}`
}

func allows(action, resource string) string {
	return fmt.Sprintf(`{"Effect":"Allow","Action":%q,"Resource":"arn:aws:s3:::%s"}`, action, resource)
}

func parse(t testing.TB, text string) Policy {
	t.Helper()
	p, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return p
}

// stored is the policy as MinIO's own code reads it, writes it into a token and reads it again.
func stored(text string) (*iam.Policy, error) {
	p, err := iam.ParseConfig(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	again, err := json.Marshal(p)
	if err != nil {
		return p, nil // This release cannot write NotAction, and so issues nothing. Others can.
	}
	return iam.ParseConfig(strings.NewReader(string(again)))
}

func call(action, path string, prefix ...string) iam.Args {
	bucket, object, _ := strings.Cut(path, "/")
	return iam.Args{Action: iam.Action(action), BucketName: bucket, ObjectName: object, ConditionValues: map[string][]string{
		"prefix": prefix, "username": {"root"}, "UserAgent": {"*"}, "SecureTransport": {"true"},
	}}
}

func TestARequestedPolicyNarrows(t *testing.T) {
	get, put, list := "s3:GetObject", "s3:PutObject", "s3:ListBucket"
	listing := func(prefix string) string {
		return `{"Effect":"Allow","Action":"s3:ListBucket","Resource":"arn:aws:s3:::b","Condition":{"StringLike":{"s3:prefix":"` + prefix + `"}}}`
	}
	for name, c := range map[string]struct {
		bound, requested string
		yes, no          []iam.Args
	}{
		"everything": {allows(get, "b/*"), allows("s3:*", "*"), []iam.Args{call(get, "b/x")}, []iam.Args{call(put, "b/x"), call(get, "c/x")}},
		"a folder":   {allows("s3:*", "b/*"), allows(get, "b/in/*"), []iam.Args{call(get, "b/in/x")}, []iam.Args{call(get, "b/x"), call(put, "b/in/x")}},
		"each is the narrower in one way": {allows("s3:Get*", "*"), allows("s3:*", "b/*"),
			[]iam.Args{call(get, "b/x")}, []iam.Args{call(get, "c/x"), call(put, "b/x")}},
		"one of many buckets": {allows("s3:*", "logs-*/*"), allows(put, "logs-1/*"), []iam.Args{call(put, "logs-1/x")}, []iam.Args{call(put, "logs-2/x")}},
		"the bucket itself":   {allows("s3:*", "b/*"), allows(list, "b"), []iam.Args{call(list, "b")}, []iam.Args{call(get, "b/x")}},
		"a prefix":            {listing("a/*"), listing("a/b/*"), []iam.Args{call(list, "b", "a/b/c")}, []iam.Args{call(list, "b", "a/c")}},
		"a wider prefix":      {listing("a/*"), listing("*"), []iam.Args{call(list, "b", "a/c")}, []iam.Args{call(list, "b", "c")}},
		"a bound denial": {allows("s3:*", "*") + `,{"Effect":"Deny","Action":"s3:PutObject","Resource":"arn:aws:s3:::b/*"}`, allows(put, "*"),
			[]iam.Args{call(put, "c/x")}, []iam.Args{call(put, "b/x")}},
		"a requested denial": {allows("s3:*", "*"), allows("s3:*", "*") + `,{"Effect":"Deny","Action":"s3:PutObject","Resource":"*"}`,
			[]iam.Args{call(get, "b/x")}, []iam.Args{call(put, "b/x")}},
		"all but": {allows("s3:*", "*"), `{"Effect":"Allow","Action":"s3:GetObject","NotResource":"arn:aws:s3:::b/*"}`,
			[]iam.Args{call(get, "c/x")}, []iam.Args{call(get, "b/x")}},
		"administration": {`{"Effect":"Allow","Action":"admin:*"},` + allows("s3:*", "*"), `{"Effect":"Allow","Action":"admin:ServerInfo"}`,
			[]iam.Args{call("admin:ServerInfo", "")}, []iam.Args{call("admin:CreateUser", ""), call(get, "b/x")}},
	} {
		text, err := Session([]Policy{parse(t, document(c.bound))}, new(parse(t, document(c.requested))))
		session, refused := stored(text)
		if err != nil || refused != nil {
			t.Errorf("%s: %v, %v", name, err, refused)
			continue
		}
		for want, calls := range map[bool][]iam.Args{true: c.yes, false: c.no} {
			for _, args := range calls {
				if session.IsAllowed(args) != want {
					t.Errorf("%s: %s on %s/%s should be %v under %s", name, args.Action, args.BucketName, args.ObjectName, want, text)
				}
			}
		}
	}
}

func TestNoSessionWithoutAGrant(t *testing.T) {
	reader := []Policy{parse(t, document(allows("s3:GetObject", "b/*")))}
	for _, requested := range []string{document(), "{}", "null", document(allows("s3:PutObject", "b/*")), document(allows("s3:*", "c/*"))} {
		if text, err := Session(reader, new(parse(t, requested))); !errors.Is(err, ErrNothingAllowed) {
			t.Errorf("%s: %q, %v", requested, text, err)
		}
	}
	if text, err := Session(nil, &reader[0]); !errors.Is(err, ErrNothingAllowed) {
		t.Errorf("with nothing bound: %q, %v", text, err)
	}
	if _, err := Session([]Policy{parse(t, document(allows("s3:*", strings.Repeat("b", MaxSize))))}, nil); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a long policy: %v", err)
	}
}

func TestNoSessionMakesAccessKeysForRoot(t *testing.T) {
	text, _ := Session([]Policy{parse(t, document(allows("s3:GetObject", "b/*")))}, nil)
	session, err := stored(text)
	if err != nil || session.IsAllowed(iam.Args{Action: iam.CreateServiceAccountAdminAction, DenyOnly: true}) {
		t.Errorf("%s: %v", text, err)
	}
}

func TestParse(t *testing.T) {
	clean := document(allows("s3:GetObject", "b/*"))
	want, _ := Session([]Policy{parse(t, clean)}, nil)
	if got, _ := Session([]Policy{parse(t, "\ufeff\r\n"+strings.ReplaceAll(clean, ",", ",\r\n\t")+"\r\n")}, nil); got != want {
		t.Errorf("as Windows saves it: %s", got)
	}
	for text, cause := range map[string]string{
		clean + clean:     "text follows",
		`{"Version":"1"}`: "Version",
		document(`{"Effect":"allow","Action":"s3:*","Resource":"*"}`):                                                   "Effect",
		document(`{"Effect":"Allow","Resource":"*"}`):                                                                   "Action",
		document(`{"Effect":"Allow","Action":"s3:*"}`):                                                                  "Resource",
		document(`{"Effect":"Allow","Action":"s3:*","Resource":"b/*"}`):                                                 "not a resource",
		document(`{"Effect":"Allow","Action":"s3:*","Resource":"*","Principal":"*"}`):                                   "Principal",
		document(`{"Effect":"Allow","Action":["admin:*","s3:*"],"Resource":"*"}`):                                       "mixes",
		document(`{"Effect":"Allow","Action":"s3:*","Resource":"*","Condition":{"StringLike":{"s3:prefix/":"other"}}}`): "not a condition",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v, want %q", text, err, cause)
		}
	}
}

func calls() (all []iam.Args) {
	for _, action := range []string{"s3:GetObject", "s3:GetObjectVersion", "s3:PutObject", "s3:ListBucket", "admin:ServerInfo", "kms:Status"} {
		for _, path := range []string{"", "b", "bb", "b/a", "b/a/", "b/a/x", "b/root/x", "b/x.txt", "b/x.txt/", "c/a"} {
			all = append(all, call(action, path, "a/x"), call(action, path, "b"))
		}
	}
	return all
}

// checkNarrows returns how many calls the session allows, and how many both policies do.
func checkNarrows(t *testing.T, bound, requested string) (kept, possible int) {
	ourBound, err1 := Parse([]byte(bound))
	ourRequested, err2 := Parse([]byte(requested))
	theirBound, err3 := stored(bound)
	theirRequested, err4 := stored(requested)
	if errors.Join(err1, err2, err3) != nil {
		return 0, 0
	}
	text, err := Session([]Policy{ourBound}, &ourRequested)
	session := &iam.Policy{}
	if err == nil {
		if session, err = stored(text); err != nil {
			session = &iam.Policy{} // MinIO issues nothing.
		}
	}
	for _, args := range calls() {
		both := theirBound.IsAllowed(args) && (err4 != nil || theirRequested.IsAllowed(args))
		if both && err4 == nil {
			possible++
		}
		if session.IsAllowed(args) {
			if err4 == nil {
				kept++
			}
			if !both {
				t.Fatalf("%s on %s/%s is allowed\nbound     %s\nrequested %s\nsession   %s", args.Action, args.BucketName, args.ObjectName, bound, requested, text)
			}
		}
	}
	return kept, possible
}

func randomPolicy(r *rand.Rand) string {
	some := func(prefix string, from ...string) string {
		picked := []string{prefix + from[r.IntN(len(from))], prefix + from[r.IntN(len(from))]}
		text, _ := json.Marshal(picked[:1+r.IntN(2)])
		return string(text)
	}
	one := func(from ...string) string { return from[r.IntN(len(from))] }
	var statements []string
	for range 1 + r.IntN(2) {
		s := `{"Effect":"` + one("Allow", "Allow", "Allow", "Allow", "Deny") + `",`
		where := some("arn:aws:s3:::", "*", "*", "b", "b*", "b/*", "b/a", "b/a*", "b/a/*", "b/?", "?/*", "*/a", "b/*.txt", "b/x.txt", "c/*",
			"b/${aws:username}/*", "b/${aws:UserAgent}", "b/$*")
		switch r.IntN(10) {
		case 0:
			s += `"Action":` + some("admin:", "*", "ServerInfo", "CreateUser") + one("", `,"Resource":`+where)
		case 1:
			s += `"Action":` + some("kms:", "*", "Status") + one("", `,"Resource":`+some("arn:minio:kms:::", "*", "b*", "b"))
		default:
			s += one(`"Action":`, `"Action":`, `"Action":`, `"NotAction":`) +
				some("", "*", "s3:*", "s3:Get*", "s3:*Object", "s3:GetObject", "s3:GetObjectVersion", "s3:GetObjectV*", "s3:PutObject", "s3:ListBucket") +
				one(`,"Resource":`, `,"Resource":`, `,"Resource":`, `,"NotResource":`) + where
			if r.IntN(4) == 0 {
				s += `,"Condition":{"` + one("StringLike", "StringEquals", "StringNotLike") + `":{"s3:prefix":` + some("", "*", "a/*", "a/x", "b") + `}}`
			}
		}
		statements = append(statements, s+"}")
	}
	return document(statements...)
}

func TestASessionNeverAllowsMoreThanEitherPolicy(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	kept, possible := 0, 0
	for range 1000 {
		k, p := checkNarrows(t, randomPolicy(r), randomPolicy(r))
		kept, possible = kept+k, possible+p
	}
	if kept < possible/2 || kept < 500 {
		t.Errorf("only %d of %d calls are kept, so this proves little", kept, possible)
	}
}

func FuzzSession(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		f.Add(randomPolicy(r))
	}
	bound := document(allows("s3:Get*", "b/a/*"), `{"Effect":"Allow","Action":"s3:ListBucket","Resource":"arn:aws:s3:::b","Condition":{"StringLike":{"s3:prefix":"a/*"}}}`)
	f.Fuzz(func(t *testing.T, requested string) {
		if strings.Count(requested, "*") < 12 { // MinIO's matcher takes exponential time.
			checkNarrows(t, bound, requested)
		}
	})
}
