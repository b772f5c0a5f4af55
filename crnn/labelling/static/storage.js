/** A value that outlasts a reload of this tab. The page's path stands for its output. */
function kept(name, initial) {
  const key = `${location.pathname} ${name}`;
  return { value: JSON.parse(sessionStorage.getItem(key)) ?? initial, save() { sessionStorage.setItem(key, JSON.stringify(this.value)); } };
}

/** By line: the text that is typed and not saved, and the decision that it started from. */
export const drafts = kept("drafts", {});
/** By line: typed texts that gave way to an alternative. */
export const earlierTexts = kept("earlier", {});
/** What Alt+Z undoes, last first. An empty step stands for an action that saved nothing. */
export const undoSteps = kept("undo", []);
export const view = kept("view", "doubtful");
