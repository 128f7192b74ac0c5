"""External stages on moto, which stands for S3. boto3 and `cryptography` check what thawdb reads and writes."""

import base64
import hashlib
import io
import json
import os
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import stores
from conftest import StartServer
from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from servers import Server, worker

KEYS = "CREDENTIALS = (AWS_KEY_ID = 'test' AWS_SECRET_KEY = 'test')"
PLAIN_CSV = "FILE_FORMAT = (TYPE = CSV COMPRESSION = NONE)"


@dataclass
class Bucket:
    endpoint: str
    name: str
    s3: Any

    def put(self, key: str, body: bytes, **options: Any) -> None:
        self.s3.put_object(Bucket=self.name, Key=key, Body=body, **options)

    def get(self, key: str) -> Any:
        return self.s3.get_object(Bucket=self.name, Key=key)

    def keys(self) -> list[str]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    with stores.moto(tmp_path_factory.mktemp("moto")) as url:
        yield url


@pytest.fixture
def bucket(endpoint: str) -> Bucket:
    bucket = Bucket(endpoint, uuid4().hex, stores.aws_client("s3", endpoint))
    bucket.s3.create_bucket(Bucket=bucket.name)
    return bucket


@pytest.fixture
def lake(start_server: StartServer, bucket: Bucket) -> Server:
    """A server with the table T and the stage LAKE, which is the whole bucket."""
    server = start_server("--remote", f"s3://={bucket.endpoint}")
    server.sql(f"CREATE TABLE t (n INT); CREATE STAGE lake URL = 's3://{bucket.name}' {KEYS}")
    return server


def test_a_file_loads_once_until_its_content_changes(lake: Server, bucket: Bucket) -> None:
    name = "in/a b+c%20é.csv"
    bucket.put(name, b"1\n")
    assert [row[:3] for row in lake.sql("LIST @lake")] == [
        (f"s3://{bucket.name}/{name}", 2, hashlib.md5(b"1\n").hexdigest())
    ]
    lake.sql("COPY INTO t FROM @lake/in/")
    bucket.put(name, b"1\n")
    lake.restart()
    assert lake.sql("COPY INTO t FROM @lake/in/; SELECT n FROM t") == [(1,)]
    bucket.put(name, b"2\n")
    assert lake.sql("COPY INTO t FROM @lake/in/ PURGE = TRUE; SELECT n FROM t ORDER BY n") == [(1,), (2,)]
    assert bucket.keys() == []


def test_a_listing_goes_past_one_page_and_a_path_is_a_plain_prefix(lake: Server, bucket: Bucket) -> None:
    keys = [f"many/{number:04}.csv" for number in range(1005)]
    for key in [*keys, "manyfold.csv", "other.csv"]:
        bucket.put(key, b"1\n")
    assert [row[0] for row in lake.sql("LIST @lake/many/")] == [f"s3://{bucket.name}/{key}" for key in keys]
    assert len(lake.sql("LIST @lake/many")) == 1006
    assert lake.sql("COPY INTO t FROM @lake PATTERN = '.*100[0-9][.]csv'; SELECT COUNT(*) FROM t") == [(5,)]
    assert len(lake.sql("REMOVE @lake/many/100")) == 5
    assert len(bucket.keys()) == 1002


def test_folder_markers_are_not_files(lake: Server, bucket: Bucket) -> None:
    for key, body in {"in/": b"", "in/a.csv": b"1\n", "in/empty.csv": b"", "unused/": b""}.items():
        bucket.put(key, body)
    loaded = lake.sql("COPY INTO t FROM @lake")
    assert sorted((row[0].split("/", 3)[3], row[3]) for row in loaded) == [("in/a.csv", 1), ("in/empty.csv", 0)]


def test_copy_straight_from_a_url(lake: Server, bucket: Bucket) -> None:
    bucket.put("in/a.csv", b"1\n")
    assert lake.sql(f"COPY INTO t FROM 's3://{bucket.name}/in/' {KEYS}; SELECT n FROM t") == [(1,)]
    with pytest.raises(psycopg.Error, match="was not found"):
        lake.sql("COPY INTO t FROM @lake FILES = ('in/missing.csv')")
    with pytest.raises(psycopg.Error, match="Error Code: NoSuchBucket"):
        lake.sql(f"COPY INTO t FROM 's3://{bucket.name}-missing/' {KEYS}")


def test_parquet_is_read_in_ranges(lake: Server, bucket: Bucket) -> None:
    file = io.BytesIO()
    pq.write_table(pa.table({"n": range(5000)}), file, row_group_size=1000)
    bucket.put("numbers.parquet", file.getvalue())
    lake.sql("COPY INTO t FROM @lake FILE_FORMAT = (TYPE = PARQUET) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE")
    assert lake.sql("SELECT COUNT(*), SUM(n) FROM t") == [(5000, sum(range(5000)))]


def test_a_large_file_goes_up_in_parts(lake: Server, bucket: Bucket) -> None:
    content = os.urandom(17 << 20)
    (lake.bucket / "large").write_bytes(content)
    lake.sql("CREATE STAGE local URL = 's3://bucket/'; COPY FILES INTO @lake FROM @local")
    stored = bucket.get("large")
    assert stored["ETag"].endswith('-3"')
    assert stored["Body"].read() == content


def test_remote_allows_only_its_own_prefix(start_server: StartServer, bucket: Bucket) -> None:
    for key in ["open/a.csv", "open-not/b.csv", "closed/c.csv"]:
        bucket.put(key, b"1\n")
    server = start_server("--remote", f"s3://{bucket.name}/open={bucket.endpoint}")
    server.sql(f"CREATE TABLE t (n INT); CREATE STAGE whole URL = 's3://{bucket.name}' {KEYS}")
    assert [row[0] for row in server.sql("LIST @whole/open")] == [f"s3://{bucket.name}/open/a.csv"]
    with pytest.raises(psycopg.Error, match="no --remote allows it"):
        server.sql("REMOVE @whole/closed/")
    with pytest.raises(psycopg.Error, match="was not found"):
        server.sql("COPY INTO t FROM @whole/open/ FILES = ('../closed/c.csv')")
    with pytest.raises(psycopg.Error, match="stage path with"):
        server.sql("COPY INTO @whole/open/../closed/ FROM (SELECT 1)")
    assert len(bucket.keys()) == 3


@pytest.mark.parametrize(
    ("scheme", "options"),
    [("s3gov", KEYS), ("s3china", KEYS), ("s3compat", f"ENDPOINT = '127.0.0.1' {KEYS}"), ("gcs", "")],
)
def test_other_schemes(start_server: StartServer, bucket: Bucket, scheme: str, options: str) -> None:
    """Reading from GCS takes only requests that S3 has too."""
    bucket.put("in/a.csv", b"7\n", ACL="public-read")
    server = start_server("--remote", f"{scheme}://={bucket.endpoint}")
    server.sql(f"CREATE TABLE t (n INT); CREATE STAGE s URL = '{scheme}://{bucket.name}/in/' {options}")
    assert server.sql("COPY INTO t FROM @s; SELECT n FROM t") == [(7,)]


@pytest.mark.parametrize(
    ("encryption", "algorithm", "key"),
    [
        ("TYPE = 'NONE'", None, None),
        ("TYPE = 'AWS_SSE_S3'", "AES256", None),
        ("TYPE = 'AWS_SSE_KMS' KMS_KEY_ID = 'our-key'", "aws:kms", "our-key"),
    ],
)
def test_server_side_encryption_is_asked_for(
    lake: Server, bucket: Bucket, encryption: str, algorithm: str | None, key: str | None
) -> None:
    lake.sql(f"COPY INTO 's3://{bucket.name}/out' FROM (SELECT 1) {KEYS} ENCRYPTION = ({encryption}) SINGLE = TRUE")
    stored = bucket.get("out")
    assert (stored.get("ServerSideEncryption"), stored.get("SSEKMSKeyId")) == (algorithm, key)


def encrypt(key: bytes, mode: Any, plain: bytes) -> bytes:
    padder, cipher = padding.PKCS7(128).padder(), Cipher(algorithms.AES(key), mode).encryptor()
    return bytes(cipher.update(padder.update(plain) + padder.finalize()) + cipher.finalize())


def decrypt(key: bytes, mode: Any, sealed: bytes) -> bytes:
    unpadder, cipher = padding.PKCS7(128).unpadder(), Cipher(algorithms.AES(key), mode).decryptor()
    return unpadder.update(cipher.update(sealed) + cipher.finalize()) + unpadder.finalize()


def text(data: bytes) -> str:
    return base64.b64encode(data).decode()


@pytest.mark.parametrize("master", [bytes(range(16)), bytes(range(32))])
def test_client_side_envelope(lake: Server, bucket: Bucket, master: bytes) -> None:
    def put_sealed(name: str, plain: bytes) -> None:
        key, iv = bytes(range(100, 132)), bytes(range(200, 216))
        envelope = {"x-amz-key": text(encrypt(master, modes.ECB(), key)), "x-amz-iv": text(iv), "x-amz-matdesc": "{}"}
        bucket.put(name, encrypt(key, modes.CBC(iv), plain), Metadata=envelope)

    lines, parquet = "".join(f"{number}\n" for number in range(30000)).encode(), io.BytesIO()
    pq.write_table(pa.table({"n": range(30000)}), parquet, row_group_size=7000)
    put_sealed("csv/numbers.csv", lines)
    put_sealed("csv/empty.csv", b"")
    put_sealed("numbers.parquet", parquet.getvalue())
    lake.sql(f"CREATE STAGE sealed URL = 's3://{bucket.name}' {KEYS} ENCRYPTION = (MASTER_KEY = '{text(master)}')")
    lake.restart()
    lake.sql("COPY INTO t FROM @sealed/csv/")
    lake.sql("COPY INTO t FROM (SELECT $1:n FROM @sealed/numbers.parquet) FILE_FORMAT = (TYPE = PARQUET)")
    assert lake.sql("SELECT COUNT(*), SUM(n) FROM t") == [(60000, 2 * sum(range(30000)))]

    lake.sql(f"COPY INTO @sealed/out FROM (SELECT DISTINCT n FROM t ORDER BY n) {PLAIN_CSV} SINGLE = TRUE")
    stored = bucket.get("out")
    key = decrypt(master, modes.ECB(), base64.b64decode(stored["Metadata"]["x-amz-key"]))
    assert decrypt(key, modes.CBC(base64.b64decode(stored["Metadata"]["x-amz-iv"])), stored["Body"].read()) == lines

    with pytest.raises(psycopg.Error, match="no MASTER_KEY was given"):
        lake.sql("COPY INTO t FROM @lake/csv/ FORCE = TRUE")
    lake.sql(f"ALTER STAGE sealed SET ENCRYPTION = (TYPE = 'AWS_CSE' MASTER_KEY = '{text(master[::-1])}')")
    with pytest.raises(psycopg.Error, match="the MASTER_KEY does not decrypt it"):
        lake.sql("COPY INTO t FROM @sealed/csv/ FORCE = TRUE")


@pytest.fixture(scope="module")
def private(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[str, str, str]]:
    """The endpoint of a moto that checks signatures, and the keys of the user who may read s3://private."""
    with stores.moto(tmp_path_factory.mktemp("moto"), unchecked_requests=3) as url:
        iam = stores.aws_client("iam", url)
        iam.create_user(UserName="loader")
        policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "*"}]}
        iam.put_user_policy(UserName="loader", PolicyName="all", PolicyDocument=json.dumps(policy))
        key = iam.create_access_key(UserName="loader")["AccessKey"]
        s3 = stores.aws_client("s3", url, key["AccessKeyId"], key["SecretAccessKey"])
        s3.create_bucket(Bucket="private")
        s3.put_object(Bucket="private", Key="a.csv", Body=b"5\n")
        yield url, key["AccessKeyId"], key["SecretAccessKey"]


def test_stored_keys_sign_requests(start_server: StartServer, private: tuple[str, str, str]) -> None:
    url, key_id, secret_key = private
    server = start_server("--remote", f"s3://private={url}")
    keys = f"CREDENTIALS = (AWS_KEY_ID = '{key_id}' AWS_SECRET_KEY = '%s')"
    server.sql(f"CREATE TABLE t (n INT); CREATE STAGE s URL = 's3://private' {keys % 'wrong-hush'}")
    with pytest.raises(psycopg.Error, match="Status Code: 403; Error Code: SignatureDoesNotMatch") as refusal:
        server.sql("COPY INTO t FROM @s")
    assert "hush" not in str(refusal.value) + server.log.read_text()
    server.sql(f"ALTER STAGE s SET {keys % secret_key}")
    server.restart()
    assert server.sql("COPY INTO t FROM @s; SELECT n FROM t") == [(5,)]


def test_only_cloud_identity_lends_the_machines_keys(start_server: StartServer, private: tuple[str, str, str]) -> None:
    url, key_id, secret_key = private
    variables = {"AWS_ACCESS_KEY_ID": key_id, "AWS_SECRET_ACCESS_KEY": secret_key}
    script = """
        CREATE TABLE t (n INT);
        CREATE STORAGE INTEGRATION i TYPE = EXTERNAL_STAGE STORAGE_PROVIDER = S3
          STORAGE_AWS_ROLE_ARN = 'arn:aws:iam::001234567890:role/r' STORAGE_ALLOWED_LOCATIONS = ('s3://private/');
        CREATE STAGE integrated URL = 's3://private' STORAGE_INTEGRATION = i;
        CREATE STAGE anonymous URL = 's3://private'
    """
    without = start_server("--remote", f"s3://private={url}", variables=variables)
    without.sql(script)
    with pytest.raises(psycopg.Error, match="--cloud-identity"):
        without.sql("COPY INTO t FROM @integrated")

    lending = start_server("--remote", f"s3://private={url}", "--cloud-identity", variables=variables)
    lending.sql(script)
    with pytest.raises(psycopg.Error, match="Failure using stage area"):
        lending.sql("COPY INTO t FROM @anonymous")
    assert lending.sql("COPY INTO t FROM @integrated; SELECT n FROM t") == [(5,)]


def test_storage_keeps_tables_and_stages_in_a_bucket(start_server: StartServer, private: tuple[str, str, str]) -> None:
    url, key_id, secret_key = private
    s3 = stores.aws_client("s3", url, key_id, secret_key)
    bucket = Bucket(url, uuid4().hex, s3)
    s3.create_bucket(Bucket=bucket.name)
    flags = ["--storage", f"s3://{bucket.name}/db", "--remote", f"s3://{bucket.name}={url}"]
    server = start_server(*flags, variables={"AWS_ACCESS_KEY_ID": key_id, "AWS_SECRET_ACCESS_KEY": secret_key})
    server.sql(
        """CREATE TABLE t AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 5000));
           COPY INTO @%t FROM t SINGLE = TRUE"""
    )
    server.kill()
    server.restart()
    assert server.sql("COPY INTO t FROM @%t; SELECT COUNT(*), SUM(n) FROM t") == [(10000, 2 * sum(range(5000)))]
    assert list((server.data / "tables").iterdir()) == []
    keys = bucket.keys()
    assert {key.split("/")[3] for key in keys} == {"storage", "stages", "tables"}
    stored = [pq.read_table(io.BytesIO(bucket.get(key)["Body"].read())) for key in keys if "/tables/" in key]
    assert sum(table.num_rows for table in stored) >= 10000

    server.variables["AWS_SECRET_ACCESS_KEY"] = "wrong-hush"
    with pytest.raises(RuntimeError, match="SignatureDoesNotMatch") as refusal:
        server.restart()
    assert "hush" not in str(refusal.value)


def test_workers_load_from_a_bucket_into_storage(start_server: StartServer, private: tuple[str, str, str]) -> None:
    url, key_id, secret_key = private
    s3, name = stores.aws_client("s3", url, key_id, secret_key), uuid4().hex
    s3.create_bucket(Bucket=name)
    for first in range(0, 8000, 2000):
        s3.put_object(Bucket=name, Key=f"in/{first}.csv", Body="\n".join(map(str, range(first, first + 2000))))
    keys = {"AWS_ACCESS_KEY_ID": key_id, "AWS_SECRET_ACCESS_KEY": secret_key}
    with worker(keys) as one, worker(keys) as other:
        flags = ["--storage", f"s3://{name}/db", "--remote", f"s3://{name}={url}", "--worker", f"{one},{other}"]
        server = start_server(*flags, variables=keys)
        rows = server.sql(
            f"""CREATE STAGE lake URL = 's3://{name}/in/'
                  CREDENTIALS = (AWS_KEY_ID = '{key_id}' AWS_SECRET_KEY = '{secret_key}');
                CREATE TABLE t (n INT); ALTER SESSION SET THAW_LARGE_QUERY_ROWS = 0;
                COPY INTO t FROM @lake; DELETE FROM t WHERE n < 10;
                SELECT n % 2, SUM(n) FROM t GROUP BY 1 ORDER BY 1"""
        )
    assert rows == [(0, sum(range(10, 8000, 2))), (1, sum(range(11, 8000, 2)))]
    with urllib.request.urlopen(f"{server.http_url}/metrics") as page:
        fates = [line for line in page.read().decode().splitlines() if line.startswith("thawdb_large_statements")]
    assert fates == ['thawdb_large_statements_total{fate="spread"} 3']
    server.restart()
    assert server.sql("SELECT THAW$VERIFY(); SELECT COUNT(n) FROM t WHERE n >= 0") == [(7990,)]
