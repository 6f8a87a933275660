// Shown in place of a page when the browser has no valid token. The pages live under a path that
// is new at each start, so a saved link is led on to the one that this browser last signed in to.
function follow() {
  const root = localStorage.getItem("handloom-root");
  if (!root || location.pathname.startsWith(root)) return;
  const query = new URLSearchParams(location.search);
  query.delete("token");
  const page = location.pathname.replace(/^\/([\w-]{16}(\/|$))?/, "");
  location.replace(root + page + (query.size ? `?${query}` : ""));
}

addEventListener("storage", follow);
follow();
