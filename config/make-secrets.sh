#!/usr/bin/env bash
# Makes what a secured cluster needs: ca.pem, ca.key, node.pem, node.key, token and read-token.
# Run again, it keeps the authority and the tokens, and issues a new certificate.
set -euo pipefail

if [ $# -lt 2 ]; then
  echo "usage: $0 FOLDER HOST...   (each HOST is a name, *.domain or address of the nodes)" >&2
  exit 2
fi
folder=$1
shift

names=
for host in "$@"; do
  if [[ $host =~ ^[0-9]+(\.[0-9]+){3}$ || $host =~ ^[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*$ ]]; then
    names+=",IP:$host"
  elif [[ $host =~ ^(\*\.)?[A-Za-z0-9.-]+$ ]]; then
    names+=",DNS:$host"
  else
    echo "'$host' is no host name or address; give each by itself, with no port" >&2
    exit 2
  fi
done

of_compose=$(cd -- "$(dirname -- "$0")" && pwd -P)/docker/secrets
umask 077
mkdir -p -- "$folder"
chmod 700 -- "$folder"
cd -- "$folder"

certify() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "$@"; }
if [ ! -e ca.pem ]; then
  certify -days 3650 -subj /CN=ps-node-ca -keyout ca.key -out ca.pem \
    -addext keyUsage=critical,keyCertSign
elif [ ! -e ca.key ]; then
  echo "$folder has ca.pem but not ca.key, which is needed to issue a certificate" >&2
  exit 2
fi
certify -days 365 -subj /CN=ps-node -CA ca.pem -CAkey ca.key -keyout node.key -out node.pem \
  -addext "subjectAltName=${names#,}" -addext basicConstraints=CA:FALSE
for token in token read-token; do
  [ -s $token ] || openssl rand -hex 32 > $token
done
chmod 644 ca.pem node.pem
if [ "$(pwd -P)" = "$of_compose" ]; then
  # Compose mounts each file as it is, for a user that is not its owner. The folder keeps others out.
  chmod 644 node.key token read-token
fi
echo "Wrote $folder. Nodes need every file but ca.key; clients need ca.pem and a token." >&2
