// The address says what is shown: `?ward=A&ward=B` the wards, and `#stay=S` one patient.

export const chosenWards = () => new URLSearchParams(location.search).getAll("ward");
export const chosenStay = () => new URLSearchParams(location.hash.slice(1)).get("stay");

export const BOARD_LINK = "#";
export const MODELS_LINK = "#models";
export const showsModels = () => location.hash === MODELS_LINK;
export const stayLink = (stay) => `#${new URLSearchParams({ stay })}`;

export function showWard(ward) {
  location.assign(ward ? `?${new URLSearchParams({ ward })}` : location.pathname);
}
