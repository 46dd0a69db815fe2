// The tabs, by pointer or arrow keys.

import { recallAmong, remember } from "./bookmark.js";
import { byId } from "./dom.js";

const tabs = [...document.querySelectorAll("[role=tab]")];

const nameOf = (tab) => tab.id.replace(/-tab$/, "");

export function selectTab(chosen) {
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  remember("tab", nameOf(chosen), nameOf(tabs[0]));
  chosen.dispatchEvent(new Event("select"));
}

export function startTabs() {
  tabs.forEach((tab, index) => {
    tab.onclick = () => selectTab(tab);
    tab.onkeydown = ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (!step) return;
      const next = tabs.at((index + step) % tabs.length);
      selectTab(next);
      next.focus();
    };
  });
  const names = tabs.map(nameOf);
  selectTab(byId(`${recallAmong("tab", names, names[0])}-tab`));
}
