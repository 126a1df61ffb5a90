// A filter is some terms, in any order, which a setup or a test must all have. Each is a whole name, key, value or label.

// One spelling for each number, so that 1e-3 finds 0.001.
const spelt = (term) => term.split("=").map((side) => (side === "" || Number.isNaN(Number(side)) ? side : String(Number(side)))).join("=");
const wordsOf = (text) => text.toLowerCase().replace(/\s*=\s*/g, "=").split(/[\s*:,]+/).filter(Boolean).map(spelt);

// For "quad_bowl-cliff:noise=gauss_add_low", that is also "quad_bowl", "bowl", "noise" and "gauss_add_low".
function termsOfName(name) {
  const [base, ...values] = wordsOf(name);
  const pairs = values.flatMap((pair) => [pair, ...pair.split("=").map(spelt)]);
  return [base, ...base.split(/[-+.]/), ...base.split(/[-+._]/), ...pairs];
}

function termsOfLabel(label) {
  const whole = wordsOf(label).join(" ");
  const isNoisy = / noise$|^mask-out$|^sampled$/.test(whole);
  if (whole === "noiseless") return [whole, "no noise"];
  return [whole, ...(isNoisy ? ["noise", "noisy", whole.replace(/ noise$|-out$/, "")] : [])];
}

function filterOf(names, groups) {
  const holders = new Map();
  const note = (term, member) => (holders.get(term) ?? holders.set(term, new Set()).get(term)).add(member);
  for (const { label, members } of groups) {
    for (const term of termsOfLabel(label)) members.forEach((member) => note(term, member));
  }
  const labels = new Set(holders.keys());
  const members = [...new Set(groups.flatMap(({ members }) => members))];
  const bases = new Set(members.map((member) => wordsOf(names[member])[0]));
  for (const member of members) {
    const terms = termsOfName(names[member]);
    // A key must not widen a label or a name: "noise" is in "drift=noise" too, and "momentum" in "rmsprop:momentum=0".
    const isKey = (term) => terms.some((pair) => pair.startsWith(`${term}=`)) && term !== terms[0];
    const widens = (term) => (term === "noise" ? labels.has(term) : bases.has(term) && isKey(term));
    for (const term of terms) if (!widens(term)) note(term, member);
  }

  // The longest label comes first, so that "no curl" is not read as "no" and "curl".
  function termsOf(text) {
    const [words, terms] = [wordsOf(text), []];
    while (words.length > 0) {
      const length = words.findLastIndex((_, last) => holders.has(words.slice(0, last + 1).join(" "))) + 1;
      terms.push(words.splice(0, length || 1).join(" "));
    }
    return terms;
  }
  const hasAll = (terms) => (member) => terms.every((term) => holders.get(term)?.has(member));

  // The text's known terms, each time with one more that still leaves something and is like its unknown one.
  function choices(text) {
    const terms = termsOf(text);
    const known = terms.filter((term) => holders.has(term));
    const stem = terms.find((term) => !holders.has(term))?.replace(/=.*/, "=") ?? "";
    const fitting = [...holders].filter(([term, own]) => !known.includes(term) && Number.isNaN(Number(term)) && [...own].some(hasAll(known)));
    const alike = fitting.filter(([term]) => term.includes(stem));
    return (alike.length > 0 ? alike : fitting).map(([term]) => [...known, term].join(" "));
  }
  return { matcher: (text) => hasAll(termsOf(text)), choices };
}
