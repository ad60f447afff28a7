#!/bin/bash
# Fetches a set of programs once, and prints the folder that holds them.
#
#   hack/tools.sh [cluster]   etcd, kube-apiserver, kube-controller-manager, kube-scheduler, kubectl
#   hack/tools.sh kubelet     kubelet, kube-proxy
#   hack/tools.sh helm | actionlint
#
# They come from the folder KUBE_BIN, else from conda-forge, else from their projects' releases.
# KUBE_VERSION and HELM_VERSION choose versions. TOOLS_SOURCE=download passes over conda-forge, and
# KUBE_BASE_URL, ETCD_BASE_URL, HELM_BASE_URL and ACTIONLINT_BASE_URL name mirrors.
set -euo pipefail

default_kube=1.34.3
kube=${KUBE_VERSION:-$default_kube}
kube=${kube#v}
helm=${HELM_VERSION:-3.19.0}
etcd=3.5.21
actionlint=1.7.12
set=${1:-cluster}

die() {
  echo "$0: $*" >&2
  exit 1
}

case $set in
  cluster)
    version=$kube
    programs=(etcd kube-apiserver kube-controller-manager kube-scheduler kubectl)
    # conda-forge lacks kubectl for some older servers.
    packages=(etcd "kubernetes-server=$kube" "kubernetes-client=$default_kube")
    ;;
  kubelet) version=$kube programs=(kubelet kube-proxy) packages=("kubernetes-node=$kube") ;;
  helm) version=$helm programs=(helm) packages=("kubernetes-helm=$helm") ;;
  actionlint) version=$actionlint programs=(actionlint) packages=("actionlint=$actionlint") ;;
  *) die "unknown set '$set'; use cluster, kubelet, helm or actionlint" ;;
esac

# Prints the programs that the folder $1 lacks.
lacking() {
  for program in "${programs[@]}"; do
    [[ -x $1/$program ]] || printf '%s ' "$program"
  done
}

# fetch URL CHECKSUM-URL: saves the file here. A checksum file holds one bare sum, or a named list.
fetch() {
  local name=${1##*/} sums wanted
  curl -fsSL --retry 3 -o "$name" "$1" || die "can't download $1; name a mirror, or set KUBE_BIN"
  sums=$(curl -fsSL --retry 3 "$2") || die "can't download the checksum $2"
  wanted=$(awk -v name="$name" 'NF == 1 || $2 == name || $2 == "*" name {print $1}' <<<"$sums")
  [[ $(sha256sum <"$name") == "$wanted  -" ]] || die "$1 does not match its checksum in $2"
}

download() {
  local arch base name
  arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  case $1 in
    etcd)
      base=${ETCD_BASE_URL:-https://github.com/etcd-io/etcd/releases/download}/v$etcd
      name=etcd-v$etcd-linux-$arch
      fetch "$base/$name.tar.gz" "$base/SHA256SUMS"
      tar -xzOf "$name.tar.gz" "$name/etcd" >etcd
      ;;
    helm)
      base=${HELM_BASE_URL:-https://get.helm.sh}
      name=helm-v$helm-linux-$arch.tar.gz
      fetch "$base/$name" "$base/$name.sha256sum"
      tar -xzOf "$name" "linux-$arch/helm" >helm
      ;;
    actionlint)
      base=${ACTIONLINT_BASE_URL:-https://github.com/rhysd/actionlint/releases/download}
      name=v$actionlint/actionlint_$actionlint
      fetch "$base/${name}_linux_$arch.tar.gz" "$base/${name}_checksums.txt"
      tar -xzf ./*.tar.gz actionlint
      ;;
    *)
      base=${KUBE_BASE_URL:-https://dl.k8s.io/release}/v$kube/bin/linux/$arch
      fetch "$base/$1" "$base/$1.sha256"
      ;;
  esac
  install -D -m 755 "$1" "bin/$1"
  rm -f "$1" ./*.tar.gz
}

if [[ -n ${KUBE_BIN:-} ]]; then
  absent=$(lacking "$KUBE_BIN")
  if [[ -z $absent ]]; then
    realpath "$KUBE_BIN"
    exit
  fi
  [[ $set != cluster ]] || die "KUBE_BIN=$KUBE_BIN lacks ${absent% }; add them, or unset KUBE_BIN"
fi

folder=${XDG_CACHE_HOME:-$HOME/.cache}/evictd/$set-$version
mkdir -p "${folder%/*}"
exec 9>"$folder.lock"
flock 9
if [[ ! -e $folder/complete || -n $(lacking "$folder/bin") ]]; then
  rm -rf "$folder"
  conda=$(type -P micromamba mamba conda | head -n 1 || true)
  if [[ -n $conda && ${TOOLS_SOURCE:-} != download ]]; then
    echo "Installing ${packages[*]} from conda-forge into $folder" >&2
    # These Go programs need only the C library, and some of their listed dependencies are gone.
    "$conda" create --quiet --yes --no-deps --prefix "$folder" --override-channels \
      --channel conda-forge "${packages[@]}" >&2 ||
      die "conda-forge failed; set TOOLS_SOURCE=download, or KUBE_BIN"
  else
    echo "Downloading ${programs[*]} into $folder" >&2
    mkdir "$folder"
    cd "$folder"
    for program in "${programs[@]}"; do download "$program"; done
  fi
  absent=$(lacking "$folder/bin")
  [[ -z $absent ]] || die "$folder/bin lacks ${absent% }"
  touch "$folder/complete"
fi
echo "$folder/bin"
