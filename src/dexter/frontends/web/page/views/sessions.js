// Past sessions, searching them, and reading one.

import { link, remember } from "../address.js";
import { get, sleep } from "../api.js";
import { h, put } from "../dom.js";
import { ago, moment, plural } from "../format.js";
import { choice } from "../parts/choice.js";
import { action, empty, failed, head, loading, toast } from "../parts/states.js";
import { transcript } from "../parts/transcript/transcript.js";
import { withCode } from "../parts/wording.js";

export const title = "Sessions";

const TYPING_MS = 250;
const MAX_SEARCH_CHARS = 200;
const RECENT_MS = 5 * 60_000;
const SPEAKERS = {
  user: "Prompt", assistant: "Reply", call: "Tool call", "failed call": "Failed call",
  summary: "Summary", "user's command": "Command",
};

export const show = (root, query, signal) => (query.id ? showOne : showList)(root, query, signal);

const titleOf = (session) => withCode(session.title || "A session without a prompt");
const when = ({ modified }) => h("time", { title: moment(modified) }, ago(modified));

async function showList(root, query, signal) {
  const wanted = { search: query.search || null, everywhere: query.everywhere ? 1 : null };
  const [results, status] = [h(".stack", loading()), h("p.muted.small", { role: "status" })];
  let latest;

  async function load(change = {}, pause = 0) {
    remember(Object.assign(wanted, change));
    latest?.abort();
    const own = AbortSignal.any([signal, (latest = new AbortController()).signal]);
    try {
      await sleep(pause, own);
      put(status, wanted.search && "Searching…");
      const listing = await get("sessions", wanted, own);
      put(status, counted(listing, wanted));
      put(results, listing.total ? list(listing, { ...wanted }, own) : nothing(wanted));
    } catch (error) {
      if (own.aborted) return;
      put(status);
      put(results, failed(error, () => load()));
    }
  }

  const search = h("input", {
    type: "search", value: wanted.search, maxlength: MAX_SEARCH_CHARS,
    placeholder: "Search what was said", "aria-label": "Search what was said",
    oninput: () => load({ search: search.value.trim() || null }, TYPING_MS),
  });
  const scope = choice("Whose sessions", [[null, "This project"], [1, "All projects"]], wanted.everywhere,
    (everywhere) => load({ everywhere }));
  put(root, head(title, "Your past conversations with Dexter."),
    h(".session-search", { role: "search" }, search, scope), h(".stack", status, results));
  await load();
}

function counted({ total, unsearched }, { search }) {
  const found = search ? `${plural(total, "session")} found, the best match first.` : plural(total, "session");
  return [total > 0 && found,
    unsearched > 0 && ` The oldest ${plural(unsearched, "session")} could not be searched.`];
}

function nothing({ search, everywhere }) {
  const elsewhere = everywhere ? "" : " Other projects may have some.";
  return search
    ? empty("No session matches", `Try fewer or other words.${elsewhere}`)
    : empty("No sessions yet", `Each conversation with Dexter is kept, and will be listed here.${elsewhere}`);
}

function list(listing, wanted, signal) {
  const seen = new Set();
  const rows = h("ul.card.list.sessions");
  function add({ sessions, next }) {
    // A session that was written to meanwhile moves the others down.
    const added = sessions.filter(({ id }) => !seen.has(id) && seen.add(id)).map((one) => row(one, wanted));
    rows.append(...added);
    listing.next = next;
    more.hidden = next == null;
    return added[0];
  }
  const more = action("Show more", async () =>
    add(await get("sessions", { ...wanted, skip: listing.next }, signal))?.querySelector("a").focus());
  add(listing);
  return [rows, h(".actions", more)];
}

function row(session, wanted) {
  const to = (at) => link("sessions", { ...wanted, id: session.id, at });
  const match = ({ at, speaker, pieces }) =>
    h("a.session-match", { href: to(at) }, h("span.speaker", SPEAKERS[speaker] ?? speaker),
      h("span.excerpt", pieces.map((piece, index) => (index % 2 ? h("mark", piece) : piece))));
  return h("li",
    h("a.session-line", { href: to(session.matches[0]?.at) }, h("span.clipped", titleOf(session)),
      h("span.muted.small.session-facts",
        wanted.everywhere && h("span.clipped", { title: session.folder }, session.folder.split("/").pop()),
        when(session))),
    session.matches.map(match));
}

async function showOne(root, { id, at, search, everywhere }, signal) {
  const session = await get("session", { id }, signal);
  const copy = action("Copy", async () => {
    await navigator.clipboard.writeText(session.command);
    toast("The command is copied.");
  });
  const live = Date.now() - session.modified < RECENT_MS;
  put(root,
    head(titleOf(session), [when(session), " · ", session.folder],
      h("a.button", { href: link("sessions", { search, everywhere }) }, "All sessions")),
    h(".session-resume", h("span.muted", "To go on with it, run"), h("code", session.command), copy),
    h(".card", transcript(id, { signal, live, at: /^\d+$/.test(at) ? Number(at) : null })));
}
