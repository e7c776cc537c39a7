for (const option of [...byId("order").options]) {
  if (!entries.some((entry) => entry.dataset[option.value])) option.remove();
}
onKeys({ "/": () => byId("search").focus() });
search();
