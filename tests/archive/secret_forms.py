"""Ways to write a secret, and text that holds none. They are model-written; `benchmarks/redaction.py` shares them.

Keys are put together here, so that no scanner takes this file for a leak.
"""

import json

RANDOM = "q7Zr2LmX9vB4nT6kW1pD8sF3hJ5cY0aGu2Ee7Rt4"
HEX = "9f86d081884c7d659a2feaa0c55ad015"
PASSWORDS = ["Xk29vLq7Tz", "hunter22", "Tr0ub4dor&3x", "ab(9Qz!w4", "/9fKq+2Zr8=", "p@55/w0rd#Z", "Summer2024!"]
TOKENS = [RANDOM, HEX, "3f2a9c1d-8e7b-4a5f-9e3d-2c1b0a9f8e7d", "Zk9x/Qm2+Lp7Rt4Vw8Yb1A=="]

# § stands for the secret.
WITH_A_PASSWORD = [
    '{"password": "§"}', '{"user":"ann","db_password":"§","port":5432}', "{'passwd': '§'}", "POSTGRES_PASSWORD: §",
    "db:\n  password: §\n  host: alpha", "  password: '§' # rotate", "    - MYSQL_ROOT_PASSWORD=§", "db_password=§",
    "DB_PASSWORD=§", "APP_SECRET=§", "export PGPASSWORD='§'", "PGPASSWORD=§ psql -h db", "SMTP_PASS=§\nSMTP_PORT=25",
    "DB_PASSWORD_PROD=§", "[client]\npassword = §\nport = 3306", "     3\tpassword = §", 'password = "§"',
    "spring.datasource.password=§", 'SECRET_KEY = "§"', 'password: str = "§"', 'dbPassword := "§"',
    'const adminPassword = `§`;', 'connect(host="db", password="§")', "'password' => '§',", 'user.setPassword("§");',
    "define('DB_PASSWORD', '§');", 'os.environ["DB_PASSWORD"] = "§"', 'os.getenv("DB_PASSWORD", "§")',
    "Server=db;User Id=sa;Password=§;Encrypt=true", "Driver={x};Uid=sa;Pwd=§;", "host=db user=app password=§ port=5",
    "<password>§</password>", '<add key="SmtpPassword" value="§" />', '<user name="tomcat" password="§"/>',
    "- name: DB_PASSWORD\n  value: §", '{"name": "DB_PASSWORD", "value": "§"}', "ENV DB_PASSWORD §",
    "machine api.example.com login ann password §", "machine example.com\n  login ann\n  password §\n",
    "db.internal:5432:shop:app:§", "requirepass §", "curl -s -u ann:§ https://example.com", "curl --user 'ann:§' h",
    "curl -X POST \\\n  -u ann:§ \\\n  https://example.com", "mysql -u root -p§ shop", "mysqldump -uroot -p'§' shop",
    "mysql --password=§", "wget --password § h", "sshpass -p '§' ssh h", "docker login -u ann -p § registry",
    "redis-cli -h db -a § ping", "mongosh -u ann -p §", "sqlcmd -U sa -P '§'", "ldapsearch -x -w § -b dc=x",
    "htpasswd -bc users ann §", "openssl rsa -passin pass:§ -in a", "keytool -list -storepass §",
    "docker run -e POSTGRES_PASSWORD=§ postgres", "kubectl create secret generic db --from-literal=password=§",
    "helm install db --set auth.rootPassword=§", "java -Djavax.net.ssl.keyStorePassword=§ -jar a.jar",
    "CREATE USER ann IDENTIFIED BY '§';", "ALTER ROLE ann WITH PASSWORD '§';", "postgres://app:§@db:5432/main",
    "redis://:§@cache", "mongodb+srv://ann:§@cluster.example.net/?w=1", 'requests.get(url, auth=("ann", "§"))',
    'req.SetBasicAuth("ann", "§")', "$env:DB_PASSWORD = '§'", 'psk="§"', "passphrase: §", "Password: §",
    "app:§@tcp(db:3306)/shop", "echo § | docker login -u a --password-stdin", 'echo "ann:§" | chpasswd', "PASS=§",
    'smtp.login("ann", "§")', "<Password><![CDATA[§]]></Password>", "rootpw §", "**Password:** §", 'ssh-keygen -N "§"',
    'variable "db_password" {\n  default = "§"\n}', 'ConvertTo-SecureString "§" -AsPlainText', "smbclient -U ann%§ //h",
    "+DB_PASSWORD=§", "config/.env:4:DB_PASSWORD=§", 'curl -d "{\\"password\\":\\"§\\"}" h',
]  # fmt: skip
WITH_A_TOKEN = [
    "TOKEN=§", "api_key: §", 'apiKey: "§",', '"access_token": "§"', '"client_secret":"§"', "secret_key_base: §",
    "aws_secret_access_key = §", "aws_session_token=§", '"SecretAccessKey": "§"', "STRIPE_KEY=§", "X-Api-Key: §",
    "aws configure set aws_secret_access_key §", "-H 'PRIVATE-TOKEN: §'", "Authorization: Basic §",
    "Authorization: Bearer §", "authorization: token §", '{"Authorization": "Basic §"}', "Proxy-Authorization: Basic §",
    "Cookie: theme=dark; sessionid=§", "Set-Cookie: sid=§; Path=/; HttpOnly", "curl --cookie 'session=§' h",
    "users:\n- name: ann\n  user:\n    token: §", "    client-key-data: §", '{"auths":{"h":{"auth":"§"}}}',
    "//registry.npmjs.org/:_authToken=§", "https://example.com/a?access_token=§&page=2", "gh-tool --token § list",
    "AccountName=a;AccountKey=§;EndpointSuffix=b", "https://a.blob.core.windows.net/c?sv=1&sig=§", "PrivateKey = §",
    "oauth_token: §", "ENCRYPTION_KEY=§", "api key: §", "token: >-\n  §", "https://maps.example.com/?key=§",
]  # fmt: skip
KEYS = [
    *(prefix + RANDOM for prefix in (
        "sk-", "sk-ant-api03-", "sk-proj-", "sk_live_", "whsec_", "ghp_", "github_pat_", "glpat-", "AIza", "GOCSPX-",
        "ya29.", "xoxb-", "hf_", "gsk_", "xai-", "nvapi-", "csk-", "pplx-", "npm_", "pypi-AgE", "shpat_", "dckr_pat_",
        "hvs.", "lin_api_", f"SG.{RANDOM[::-1]}.", "AGE-SECRET-KEY-", "LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQ",
    )),
    "AKIA" + RANDOM[:16].upper(), f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}", f"$2b$12${RANDOM}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n{RANDOM}\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN PRIVATE KEY-----\n     2\t{RANDOM}\n     3\t-----END PRIVATE KEY-----",
]  # fmt: skip
# Each is a form, and the secret in it.
SECRETS = [
    *((form, secret) for form in WITH_A_PASSWORD for secret in PASSWORDS),
    *((form, secret) for form in WITH_A_TOKEN for secret in TOKENS),
    *((form, key) for form in ("§", "it is §.", 'KEY="§"') for key in KEYS),
    *((form, "swordfish") for form in ("POSTGRES_PASSWORD: §", "password = §", "db_password=§", '"password": "§"')),
    ('{"access_token": "§", "a": 1}', RANDOM * 30), ("TOKEN=§ ls", RANDOM * 30),
    ('password = "§"', "correct horse battery staple"), ("DB_PASSWORD=§", "a;b|c,d)e9"), ("DB_PASSWORD=§", "it's9Zq"),
    ("https://hooks.slack.com/services/T0AB/B0CD/§", RANDOM), ("https://§@github.com/a/b", HEX),
    ("https://api.telegram.org/bot123456789:§/getMe", "AA" + RANDOM), ("password: §", "48151623"),
]  # fmt: skip

NO_SECRETS = [
    "result.apiKey = args[++i];", "token = argv[i+1]", "Try /login first.\nThen: pi -p hello",
    "curl a.io\nid -u me:staff",
    "task-" + RANDOM, "sk-learn-is-not-the-name-of-that-package", "Bearer ${token}", "https://example.com:8080/a@b",
    "postgres://app:${PASSWORD}@db", "commit 3f2a9c1d8e7b6a5f4e3d2c1b0a9f8e7d6c5b4a39", "password = input()",
    "http://localhost:3000?email=bob@example.com", "docker://alpine:3.19@sha256:" + RANDOM, "http://h:80#a@b",
    "https://example.com?to=a:bob@example.com", "ssh://git@example.com:22/repo", "redis://:%s@host",
    'password = getenv("X")', 'PASSWORD = getenv("X")', 'connect(PASSWORD=getenv("X"))', "f(API_KEY=settings.key)",
    "PGPASSWORD=$DB_PASSWORD psql", 'PGPASSWORD="${DB_PASSWORD}"', "PGPASSWORD=$(cat file)", "DB_PASSWORD=",
    "OPENAI_API_KEY=your-key-here", "API_KEY=<key>", "MAX_TOKENS=4096", "OLDPWD=/home/ann", "SKIP_PASS=true",
    "if PASSWORD==other:", "DB_PASSWORD_FILE=/run/secret", "xai-grok-4-fast-reasoning-latest-2025", "PWD=/srv/app2",
    "the-csk-" + RANDOM[:8], 'SECRET_KEY=os.environ["KEY"]', "self.password = password", "password: string;",
    "def login(user: str, password: str) -> Token:", "Password: cfg.Password,", "token := lexer.Next()",
    "connect(user=user, password=pw2, port=5)", "    password = entered", "const token = await getToken();",
    "password: ${{ secrets.DB_PASSWORD }}", 'password: "{{ vault_password }}"', "secretName: tls-cert-2024",
    '"password": "Enter your password"', '"password": {"type": "string"}', 'PASSWORD_FIELD = "password"',
    'TOKEN = "identifier"', 'credentials: "same-origin"', "--- PASS: TestSync2 (0.01s)", "Password: must be long",
    'getpass("Password: ")', 'print("token: " + token + " ok")', "password = args.password or default",
    'headers["Authorization"] = f"Bearer {token}"', "Authorization: Bearer <token>", "mysql -u root -p shop",
    "curl -u $USER:$TOKEN https://example.com", "docker login --password-stdin", "use --token to sign in",
    '{"key": "' + HEX + '"}', '"next_page_token": "' + RANDOM + '"', "PUBLIC_KEY=" + RANDOM, "id-token: write",
    "password = models.CharField(max_length=128)", "api_key: Optional[str] = None", "token = tokens[i + 1]",
    "let secret: &[u8] = load();", "'password' => $request->password,", "password: !secret db", "mkdir -p mysql/data",
    'fields = ["password", "email"]', "Cookie: theme=dark; lang=en", "auth: sha256.Sum256(data),", "pass: 12 fail: 0",
    "docker run --name mysql -p3306:3306 mysql", "secret = base64.b64decode(raw)", "token: oauth2Token,",
    "secret: db-credentials", "user.password = hash", 'password: "required|min:8"', "echo $PW | sudo -S ls",
    'start(token=(f"red={RED}",))',
    'API_KEY_HEADER = "X-Api-Key"', "The password is in the vault.", "password=None", "eos_token: '<|im_end|>'",
]  # fmt: skip


def as_arguments(text):
    return json.dumps({"command": f"cat <<EOF\n{text}\nEOF", "timeout": 5})


def is_caught_whole(form, secret, redact, wrap=str):
    """Whether a mark stands for all of the secret, and for nothing else."""
    before, after = wrap(form.replace("§", "HERE")).split("HERE")
    redacted = redact(wrap(form.replace("§", secret)))
    mark = redacted.removeprefix(before).removesuffix(after)
    return before + mark + after == redacted and mark.startswith("[redacted ") and mark.find("]") == len(mark) - 1
